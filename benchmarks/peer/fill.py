"""Run by the peer's own Python: fills its database if that is empty, and prints the headers of a logged-in agent.

Like ours, the newest 5% of its tickets are open. Each has a description and two follow-ups on average.
"""

import json
import sys

import django
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client

from benchmarks.corpus import TEXTS, texts

AGENTS = 20
QUEUES = 5
FILL = f"""
    SET LOCAL session_replication_role = replica;
    INSERT INTO helpdesk_ticket
        (id, title, created, modified, submitter_email, status, on_hold, description, priority, assigned_to_id, queue_id, secret_key)
    SELECT n, 'Question ' || n, at, at, 'c' || n %% (%(tickets)s / 3) || '@example.com', CASE WHEN waits THEN 1 ELSE 4 END, false, body,
        3, CASE WHEN NOT waits OR n %% 7 > 1 THEN n %% {AGENTS} + 1 END, n / 10 %% {QUEUES} + 1, md5(n::text)
    FROM generate_series(1, %(tickets)s) AS n JOIN texts ON texts.id = n::bigint * 13 %% {TEXTS},
        LATERAL (SELECT now() - (%(tickets)s - n) * interval '365 days' / %(tickets)s AS at, n > %(tickets)s * 0.95 AS waits) AS plan
    ORDER BY n;
    INSERT INTO helpdesk_followup (date, title, comment, public, ticket_id, user_id)
    SELECT created, 'Comment', body, true, ticket.id, CASE k WHEN 0 THEN 1 END
    FROM helpdesk_ticket AS ticket, generate_series(0, ticket.id %% 3) AS k,
        LATERAL (SELECT body FROM texts WHERE id = (ticket.id * 7 + k * 4999) %% {TEXTS} LIMIT 1) AS text;
    SELECT setval(pg_get_serial_sequence('helpdesk_ticket', 'id'), %(tickets)s)
"""


def main(tickets: int) -> None:
    django.setup()
    from django.contrib.auth.models import User
    from helpdesk.models import Queue
    from rest_framework.authtoken.models import Token

    call_command("migrate", verbosity=0)
    if not User.objects.exists():
        call_command("loaddata", "emailtemplate.json", verbosity=0)
        call_command("collectstatic", interactive=False, verbosity=0)
        with transaction.atomic(), connection.cursor() as cursor:
            for n in range(1, AGENTS + 1):
                User.objects.create_user(f"agent{n}", f"agent{n}@example.com", id=n, is_staff=True)
            for n in range(1, QUEUES + 1):
                Queue.objects.create(id=n, title=f"Queue {n}", slug=f"q{n}", email_address=f"q{n}@example.com")
            cursor.execute("CREATE TEMP TABLE texts (id int PRIMARY KEY, body text)")
            cursor.execute(
                "INSERT INTO texts SELECT n - 1, body FROM unnest(%s::text[]) WITH ORDINALITY t (body, n)", [texts()]
            )
            cursor.execute(FILL, {"tickets": tickets})
        connection.cursor().execute("VACUUM ANALYZE")
    agent = User.objects.get(pk=1)
    browser = Client()
    browser.force_login(agent)
    token = Token.objects.get_or_create(user=agent)[0].key
    session = browser.cookies["sessionid"].value
    print(json.dumps({"Authorization": f"Token {token}", "Cookie": f"sessionid={session}"}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
