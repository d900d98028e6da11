"""Figures for Prometheus, read from the database at each scrape, so that every web process gives the same."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.db.models import Count, Min
from django.utils import timezone
from procrastinate.contrib.django.models import ProcrastinateWorker
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from approvals.delivery.models import UNSENT, Delivery, State
from conversations.models import Source
from supportdesk.core.lib.work import count_workers
from supportdesk.core.tenants.models import Tenant
from supportdesk.core.webhooks.models import OutgoingEvent
from tickets.models import Status, Ticket

QUEUES = {Status.DRAFTED: "drafted", Status.OPEN: "needs_draft"}


def _gauge(name: str, about: str, labels: list[str], values: Mapping[Any, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"supportdesk_{name}", about, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge


def _age(moment: datetime | None) -> float:
    return max(0, (timezone.now() - moment).total_seconds()) if moment else 0


class Desk(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        slugs = dict(Tenant.objects.values_list("pk", "slug"))
        yield from self._queues(slugs)
        counts = {(slug, state): 0.0 for slug in slugs.values() for state in State.values}
        for tenant, state, count in Delivery.objects.values_list("tenant", "state").annotate(n=Count("*")):
            counts[slugs[tenant], state] = count
        yield _gauge("deliveries", "Deliveries by state.", ["tenant", "state"], counts)
        read = Source.objects.filter(paused=False).exclude(kind=Source.Kind.VECTORS)
        lags = {(slugs[each.tenant_id], each.name): each.synced_at for each in read}
        yield _gauge(
            "sync_lag_seconds",
            "Since a memory source was last read to its end.",
            ["tenant", "source"],
            {key: _age(at) if at else float("inf") for key, at in lags.items()},
        )
        yield _gauge("workers", "Workers with a recent heartbeat.", [], {(): count_workers()})
        last = ProcrastinateWorker.objects.order_by("last_heartbeat").last()
        silence = _age(last.last_heartbeat) if last else float("inf")
        yield _gauge("worker_heartbeat_age_seconds", "Since any worker's last heartbeat.", [], {(): silence})

    def _queues(self, slugs: dict[int, str]) -> Iterator[GaugeMetricFamily]:
        now = timezone.now()
        depths = {}
        ages = {}
        queues = {name: (Ticket.objects.filter(status=status), "waiting_since") for status, name in QUEUES.items()}
        for name, (rows, since) in {
            **queues,
            "outbox": (Delivery.objects.filter(state__in=UNSENT, is_behind=False, due_at__lte=now), "due_at"),
            "events": (OutgoingEvent.objects.filter(state=OutgoingEvent.State.WAITING), "created_at"),
        }.items():
            found = {
                tenant: rest for tenant, *rest in rows.values_list("tenant").annotate(n=Count("*"), oldest=Min(since))
            }
            for pk, slug in slugs.items():
                count, oldest = found.get(pk, (0, None))
                depths[slug, name] = count
                ages[slug, name] = _age(oldest)
        yield _gauge("queue_depth", "What waits in each queue.", ["tenant", "queue"], depths)
        yield _gauge("queue_age_seconds", "How long its oldest has waited.", ["tenant", "queue"], ages)
