from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.commands import PlainCommand
from supportdesk.ops.doctor import examine


class Command(PlainCommand):
    help = "Check the database, migrations, worker, channels and sources, and say how to mend what is wrong."

    def handle(self, *args: object, **options: object) -> None:
        failed = []
        for grade, about, found, fix in examine():
            self.stdout.write(f"{grade:<6}{about}: {found}" + (f"\n{'':<6}{fix}" if fix else ""))
            failed += [about] if grade == "FAIL" else []
        if failed:
            raise Refusal("unwell", f"To mend: {', '.join(failed)}.")
