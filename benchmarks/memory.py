"""Import a Postgres Chat Memory table: python -m benchmarks.memory [ROWS]"""

import sys

import psycopg

from benchmarks.rig import installation, measured

# Sessions of 12 rows, 50 of them under way at a time. The words follow a skewed law over 20,000 of them.
FILL = """
    INSERT INTO n8n_chat_histories (session_id, message)
    SELECT 'session-' || (n / 600 * 50 + n %% 50), jsonb_build_object(
        'type', (ARRAY['human', 'ai', 'tool', 'ai'])[n / 50 %% 4 + 1],
        'content', CASE WHEN n / 50 %% 4 = 1 THEN '[]'::jsonb ELSE to_jsonb((
            SELECT string_agg(translate(trunc(power(20000, random()))::text, '0123456789', 'aeioustnrl') || 'en', ' ')
            FROM generate_series(1, 10 + n %% 31)) || ' ORD-' || n %% 100000) END,
        'additional_kwargs', '{}'::jsonb, 'response_metadata', '{}'::jsonb)
    FROM generate_series(0, %s - 1) AS n
"""


def main(rows: int) -> None:
    with installation() as desk, psycopg.connect(desk.database_url, autocommit=True) as database:
        database.execute(
            "CREATE TABLE n8n_chat_histories (id serial PRIMARY KEY, session_id varchar(255), message jsonb)"
        )
        database.execute(FILL, [rows])
        desk.run("source", "add", "memory", desk.database_url, "--tenant=acme")
        for name in ("Import", "Compare again in full"):
            seconds, megabytes = measured(desk, "source", "sync", "--tenant=acme")
            print(
                f"{name}: {rows:,} rows in {seconds:.0f} s, {rows / seconds:,.0f} a second, {megabytes} MB", flush=True
            )
        assert database.execute("SELECT count(*) FROM conversations_turn").fetchone() == (rows,)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000)
