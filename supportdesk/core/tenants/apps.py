from importlib import import_module

from django.apps import AppConfig
from django.core.signals import request_started
from django.db.backends.signals import connection_created

from supportdesk.core.lib.connections import set_up_connection, skip_needless_health_check


class TenantsConfig(AppConfig):
    name = "supportdesk.core.tenants"

    def ready(self) -> None:
        connection_created.connect(set_up_connection)
        request_started.connect(skip_needless_health_check)
        import_module(f"{self.name}.login.signals")
