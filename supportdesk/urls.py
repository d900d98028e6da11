from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from supportdesk.ops.views import health, metrics, ready

urlpatterns = [
    path("api/v1/", include("supportdesk.api.urls")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", include("supportdesk.core.tenants.login.urls")),
    path("admin/t/<slug:tenant>/", include((admin.site.get_urls(), "in_tenant"))),
    # Links from outside, such as a proposal's `reviewUrl`, name no tenant. `pages.page` finds it.
    path("admin/", admin.site.urls),
    path("healthz", health),
    path("readyz", ready),
    path("metrics", metrics),
]
