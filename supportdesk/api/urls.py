from django.urls import path
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError

from supportdesk.api import (
    actions,
    conversations,
    deliveries,
    facts,
    files,
    mail,
    policies,
    proposals,
    reports,
    reviews,
    saved_replies,
    search,
    tickets,
)
from supportdesk.api.failures import JsonObject, answer_failure

api = NinjaAPI(
    title="supportdesk",
    version="1",
    description="Post a ticket, draft from its snapshot, and propose the draft. A person approves it, and we deliver.",
    urls_namespace="api",
    parser=JsonObject(),
    docs=Swagger(settings={"validatorUrl": None, "defaultModelsExpandDepth": 0}),
)
for failure in (Exception, HttpError, ValidationError):
    api.add_exception_handler(failure, answer_failure)
# A ticket's id may hold a slash, so the paths below a ticket come before its own.
RESOURCES = (
    conversations,
    facts,
    tickets,
    mail,
    files,
    reviews,
    proposals,
    deliveries,
    actions,
    policies,
    saved_replies,
    search,
    reports,
)
for resource in RESOURCES:
    api.add_router("", resource.router)

urlpatterns = [path("", api.urls)]
