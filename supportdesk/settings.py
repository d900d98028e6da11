"""Settings come from the environment; docs/operating.md lists them. `supportdesk` sets DATABASE_URL if it is unset."""

from pathlib import Path
from urllib.parse import urlsplit

import environ

from supportdesk.core.lib.datadir import stored_secret
from supportdesk.core.lib.logs import name_the_route

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent

DEBUG = False
# Read raw, since django-environ takes a leading $ for the name of another variable.
SECRET_KEY = env.ENVIRON.get("SECRET_KEY") or stored_secret("secret_key")
SUPPORTDESK_URL = (env.str("SUPPORTDESK_URL", "") or "http://127.0.0.1:8000").rstrip("/")
_public = urlsplit(SUPPORTDESK_URL)
ALLOWED_HOSTS = [
    *("127.0.0.1", "localhost", "[::1]", "host.docker.internal"),
    _public.netloc.removesuffix(f":{_public.port}"),
    *env.list("SUPPORTDESK_HOSTS", default=[]),
]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SESSION_COOKIE_NAME = env.str("SUPPORTDESK_COOKIE", "supportdesk")
CSRF_FAILURE_VIEW = "supportdesk.core.tenants.views.stale_form"
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20
DATA_UPLOAD_MAX_NUMBER_FILES = 0

DATABASES = {"default": env.db_url_config(env.str("DATABASE_URL", "") or "postgresql:///supportdesk")}
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True, "DISABLE_SERVER_SIDE_CURSORS": True}
DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The waits between attempts, for replies and events alike: about 16 hours in all.
RETRY_SECONDS = env.list(
    "SUPPORTDESK_RETRY_SECONDS", float, [5, 20, 60, 120, 300, 900, 1800, 3600, 7200, 14400, 14400, 14400]
)
# How long a claim outlives the worker that holds it.
LEASE_SECONDS = env.float("SUPPORTDESK_LEASE_SECONDS", 45)
EXTRA_CHECKS = env.list("SUPPORTDESK_CHECKS", default=[])
EMBEDDING_MODEL = env.str("SUPPORTDESK_EMBEDDING_MODEL", "") or "Xenova/all-MiniLM-L6-v2"
DEMO_MAILBOX = env.str("SUPPORTDESK_DEMO_MAILBOX", "")

# Mail to the team. Replies to customers go through channels.
EMAIL_IS_SET_UP = bool(env.str("EMAIL_URL", ""))
if EMAIL_IS_SET_UP:
    vars().update(env.email_url("EMAIL_URL"))
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "supportdesk@localhost")

INSTALLED_APPS = [
    "supportdesk.core.audit",
    "supportdesk.core.tenants",
    "supportdesk.core.webhooks",
    "tickets",
    "approvals",
    "approvals.delivery",
    "conversations",
    "supportdesk.desk",
    "supportdesk.reports",
    "supportdesk.privacy",
    "supportdesk.n8n",
    "supportdesk.ops",
    "supportdesk.core.tenants.config.DeskAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "ninja",
    "pgtrigger",
    "simple_history",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "supportdesk.core.tenants.middleware.strict_pages",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "supportdesk.n8n.middleware.note_refusals",
    "supportdesk.api.middleware.api_habits",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
ROOT_URLCONF = "supportdesk.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # Inside the package when installed, and beside it in a checkout.
        "DIRS": [PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "supportdesk.desk.presentation"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "supportdesk.desk.navigation.navigation",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "tenants.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
LOGOUT_REDIRECT_URL = "admin:login"
LANGUAGE_CODE = "en"
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "supportdesk.formats"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "private": {"()": "supportdesk.core.lib.logs.PrivateFormatter", "fmt": "%(asctime)s %(levelname)s %(message)s"}
    },
    "filters": {"route": {"()": "django.utils.log.CallbackFilter", "callback": name_the_route}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "private", "filters": ["route"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
