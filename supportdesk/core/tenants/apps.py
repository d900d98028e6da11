from importlib import import_module

from django.apps import AppConfig


class TenantsConfig(AppConfig):
    name = "supportdesk.core.tenants"

    def ready(self) -> None:
        import_module(f"{self.name}.login.signals")
