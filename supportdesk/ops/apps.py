from django.apps import AppConfig
from django.db.models.signals import pre_migrate


class OpsConfig(AppConfig):
    name = "supportdesk.ops"

    def ready(self) -> None:
        from supportdesk.ops.migrating import drop_unfinished_index

        pre_migrate.connect(drop_unfinished_index, sender=self)
