from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        for module in settings.EXTRA_CHECKS:
            import_module(module)
