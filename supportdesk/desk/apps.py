from django.apps import AppConfig

from supportdesk.core.tenants.signals import member_removed


class DeskConfig(AppConfig):
    name = "supportdesk.desk"

    def ready(self) -> None:
        from supportdesk.desk.actions.claims import release_tickets_of

        member_removed.connect(release_tickets_of)
