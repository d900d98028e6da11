"""The `supportdesk` command: it brings up the database, then hands over to Django's command of that name."""

import argparse
import os
import signal
import sys
from importlib.metadata import version
from urllib.parse import urlsplit

import django
import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import DatabaseError, connections

from supportdesk.core.lib.datadir import PORT_FILE, data_dir
from supportdesk.core.lib.errors import Refusal
from supportdesk.ops import embedded

DATABASE_ADVICE = "Check that PostgreSQL is running, and that DATABASE_URL names it."
USAGE = """usage: supportdesk COMMAND [--help]

  serve     Run the database, the web server and the worker.
  demo      The same, on separate sample data.
  worker    Run the background worker alone.
  tenant    Add a tenant, or change its settings.
  user      Add a person to a tenant, remove them, or unlock their account.
  token     Create, list, rotate or revoke API tokens.
  channel   Add, change or pause a channel that replies go out on.
  action    Add, change or pause an action that an agent may propose.
  inbox     Add, change, test or remove a mailbox that the worker reads.
  endpoint  Add, change or pause an n8n webhook that hears of events.
  source    Add, test, sync or provision a store of n8n's chat memory.
  export    Write a customer's or a ticket's record as a zip.
  erase     Erase a customer.
  purge     Preview or apply a tenant's retention periods.
  audit     Verify the audit trail, or print its latest seals.
  doctor    Check the installation, and say how to mend what is wrong.
  backup    Write the database and its keys to a file.
  restore   Load a backup into an empty installation.
  go-live   Let a restored copy reach n8n, mail servers and memory stores.
  erasures  List past erasures, or apply a list again after a restore.
  keys      Rotate the key that encrypts credentials and signs the trail.

Django's own commands, such as migrate and shell, work too."""


def main() -> None:
    arguments = sys.argv[1:]
    os.environ["DJANGO_SETTINGS_MODULE"] = "supportdesk.settings"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(USAGE)
    elif arguments == ["--version"]:
        print(version("supportdesk"))
    else:
        try:
            _run(arguments)
        except Refusal as refusal:
            sys.exit(refusal.detail)
        except (DatabaseError, psycopg.Error) as error:
            sys.exit(f"The database couldn't be used ({str(error).splitlines()[0]}). {DATABASE_ADVICE}")
        except (OSError, ImproperlyConfigured) as error:
            sys.exit(str(error))
        except KeyboardInterrupt:
            sys.exit(130)


def _run(arguments: list[str]) -> None:
    if {"--help", "-h", "help"} & {arguments[0], arguments[-1]}:
        execute_from_command_line(["supportdesk", *arguments])
        return
    if urlsplit(os.environ.get("DATABASE_URL") or "postgres:").scheme not in ("postgres", "postgresql"):
        raise Refusal("invalid", "DATABASE_URL must start with postgresql://.")
    if arguments[0] in ("serve", "demo"):
        _default_public_address(arguments)
    if arguments[0] == "demo":
        _separate_demo()
    if not os.environ.get("DATABASE_URL"):
        os.environ[PORT_FILE] = str(data_dir() / "postgres.port")
    with embedded.database() as url:
        os.environ["DATABASE_URL"] = url
        django.setup()
        try:
            execute_from_command_line(["supportdesk", *arguments])
        finally:
            connections.close_all()


def _default_public_address(arguments: list[str]) -> None:
    """Links are built from the settings, which are read before the command's own options."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", default="8000")
    options = parser.parse_known_args(arguments)[0]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(options.host, options.host)
    if not os.environ.get("SUPPORTDESK_URL") and options.port.isdecimal() and int(options.port) < 2**16:
        os.environ["SUPPORTDESK_URL"] = f"http://{f'[{host}]' if ':' in host else host}:{options.port}"


def _separate_demo() -> None:
    """The demo has its own data folder, database, login cookie and mail server."""
    folder = data_dir() / "demo"
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ |= {
        "SUPPORTDESK_DATA_DIR": str(folder),
        "SUPPORTDESK_DEMO_MAILBOX": str(folder / "mailbox"),
        "SUPPORTDESK_ERASURE_LIST": "",
        "SUPPORTDESK_LOG_LEVEL": os.environ.get("SUPPORTDESK_LOG_LEVEL", "warning"),
        "SUPPORTDESK_COOKIE": "supportdesk-demo",
        "EMAIL_URL": f"smtp://127.0.0.1:{embedded.free_port()}",
    }
    url = os.environ.get("DATABASE_URL")
    if url:
        parts = urlsplit(url)
        name = f"{parts.path.strip('/')}_demo"
        embedded.create_database(url, name)
        os.environ["DATABASE_URL"] = f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}".removesuffix("?")
