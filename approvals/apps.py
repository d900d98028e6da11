from importlib import import_module

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from supportdesk.core.tenants.signals import approvals_may_have_lapsed


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals.checks.lexicon import wordings
        from approvals.delivery.actions.lapses import bring_back_lapsed
        from approvals.saved.actions.suspending import suspend_lapsed

        approvals_may_have_lapsed.connect(suspend_lapsed)
        approvals_may_have_lapsed.connect(bring_back_lapsed)
        wordings()  # A mistake in a team's file should stop the start, and not the first draft.
        for module in settings.EXTRA_CHECKS:
            try:
                import_module(module)
            except ImportError as error:
                raise ImproperlyConfigured(f"SUPPORTDESK_CHECKS: {error}.") from None
