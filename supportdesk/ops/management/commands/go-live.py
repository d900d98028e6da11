from supportdesk.ops.after_restore import go_live
from supportdesk.ops.commands import DeskCommand


class Command(DeskCommand):
    help = "Say that this restored copy is the live installation, and that no other is running."

    def handle(self, *args: object, **options: object) -> None:
        if go_live():
            self.tell(
                "This is now the live installation. Events are posted, and memory sources are read and erased in."
            )
            self.tell("Sending and the inboxes stay paused until you resume them.")
        else:
            self.tell("This is the live installation already.")
