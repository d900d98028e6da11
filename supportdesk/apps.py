from django.contrib.admin.apps import AdminConfig


class DeskAdminConfig(AdminConfig):
    default_site = "supportdesk.core.admin.site.DeskSite"
