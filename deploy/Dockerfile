# From the top of the checkout: docker build -f deploy/Dockerfile -t supportdesk .
FROM python:3.13-slim-trixie

# pg_dump and psql, for `supportdesk backup` and `restore`.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /data supportdesk

COPY . /src
RUN pip install --no-cache-dir '/src[facts]' && rm -r /src

USER 10001
WORKDIR /data
ENV SUPPORTDESK_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=10)"]
ENTRYPOINT ["supportdesk"]
CMD ["serve", "--host", "0.0.0.0"]
