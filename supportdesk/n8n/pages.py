"""The Connect page: from nothing to a delivered reply."""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from supportdesk.core.admin.forms import form_page
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.errors import Invalid, NotFound
from supportdesk.n8n import queries, reasons
from supportdesk.n8n.actions import events_address
from supportdesk.n8n.forms import OurAddressForm, TokenForm, WebhooksForm
from supportdesk.n8n.shipped import AGENT, CALL, FILES, FROM_SCRATCH, ONE_STEP, webhook_path

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def connect(request: AdminRequest) -> HttpResponse:
    form = _address_form(request)
    slug = request.actor.tenant.slug
    address = form.cleaned_data["address"] if form.is_valid() else settings.SUPPORTDESK_URL
    events_go_to = events_address(request.actor)
    n8n_address = events_go_to or request.actor.tenant.n8n_url or "http://localhost:5678"
    context = {
        "title": _("Connect n8n"),
        "section": "connect",
        "address_form": form,
        "address": address,
        "docker_address": _docker_address(),
        "one_step": [(each, each.text(address=address, tenant=slug)) for each in ONE_STEP],
        "call": [(CALL, CALL.text(address=address, tenant=slug))],
        "from_scratch": [(each, each.text(address=address, tenant=slug)) for each in FROM_SCRATCH],
        "token_form": TokenForm(None, actor=request.actor),
        "instructions": AGENT.fitted(address=address, tenant=slug)["instructions"],
        "form": WebhooksForm(None, actor=request.actor),
        "events_go_to": events_go_to,
        "intake_url": n8n_address + webhook_path(slug, "draft"),
    }
    return render(request, "n8n/connect.html", context | _status(request))


def status(request: AdminRequest) -> HttpResponse:
    """The part of the page that its script keeps up to date."""
    return render(request, "n8n/status.html", _status(request))


def download(request: AdminRequest) -> HttpResponse:
    form = _address_form(request)
    slug = request.actor.tenant.slug
    file = FILES.get(request.GET.get("file", FROM_SCRATCH[0].slug))
    if not file:
        raise NotFound("workflow")
    if not form.is_valid():
        raise Invalid(str(form.errors["address"][0]))
    return HttpResponse(
        file.text(address=form.cleaned_data["address"], tenant=slug),
        content_type="application/json",
        headers={"Content-Disposition": content_disposition_header(True, f"supportdesk-{slug}-{file.slug}.json")},
    )


def add_token(request: AdminRequest) -> HttpResponse:
    return form_page(request, TokenForm, done=_back(request), title=_("A token for n8n"), section="connect")


def add_webhooks(request: AdminRequest) -> HttpResponse:
    return form_page(request, WebhooksForm, done=_back(request), title=_("Let supportdesk call n8n"), section="connect")


def _back(request: AdminRequest) -> str:
    address = request.GET.get("address")
    return reverse("admin:connect", query={"address": address} if address else None)


def _address_form(request: AdminRequest) -> OurAddressForm:
    return OurAddressForm({"address": request.GET.get("address") or settings.SUPPORTDESK_URL})


def _docker_address() -> str:
    """Inside a container, loopback is the container itself."""
    ours = urlsplit(settings.SUPPORTDESK_URL)
    port = f":{ours.port}" if ours.port else ""
    return f"{ours.scheme}://host.docker.internal{port}" if ours.hostname in LOOPBACK else ""


def _status(request: AdminRequest) -> dict[str, Any]:
    calls = queries.refused_calls(request.actor)
    return {
        "progress": queries.progress(request.actor),
        "refused": [(call, reasons.explain(code=call.code, route=call.route, faults=call.faults)) for call in calls],
    }
