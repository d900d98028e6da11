from importlib import import_module

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        for module in settings.EXTRA_CHECKS:
            try:
                import_module(module)
            except ImportError as error:
                raise ImproperlyConfigured(f"SUPPORTDESK_CHECKS: {error}.") from None
