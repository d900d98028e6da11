"""Settings come from the environment; docs/settings.md lists them. `supportdesk` sets DATABASE_URL if it is unset."""

import ipaddress
import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from psycopg import IsolationLevel

from supportdesk.core.lib.datadir import avoid_unreadable_home, data_dir, stored_secret

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent


def read(name: str, default: Any, parse: Callable[[str], Any], wanted: str) -> Any:
    try:
        given = env.ENVIRON.get(name, "").strip()
        return parse(given) if given else default
    except (ValueError, KeyError, ImproperlyConfigured):
        raise ImproperlyConfigured(f"{name} must be {wanted}.") from None


def positive(text: str) -> float:
    number = float(text)
    if not 0 < number < math.inf:
        raise ValueError(text)
    return number


def number(name: str, default: float) -> Any:
    return read(name, default, positive, f"a number above 0, in plain digits, such as {default}")


def each(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [parse(item) for item in text.replace(",", " ").split()]


DEBUG = False
# Read raw, since django-environ takes a leading $ for the name of another variable.
_given_key = env.ENVIRON.get("SECRET_KEY")
# Retired keys open what was stored under them, and log nobody in.
SECRET_KEY, *OLD_KEYS = [_given_key] if _given_key else stored_secret("secret_key").splitlines()
OLD_KEYS += env.ENVIRON.get("SUPPORTDESK_OLD_KEYS", "").split()
SUPPORTDESK_URL = (env.str("SUPPORTDESK_URL", "") or "http://127.0.0.1:8000").rstrip("/")
_public = urlsplit(SUPPORTDESK_URL)
if _public.scheme not in ("http", "https") or _public.path:
    raise ImproperlyConfigured("SUPPORTDESK_URL must start with https:// or http://, and have no path.")
ALLOWED_HOSTS = [
    *("127.0.0.1", "localhost", "[::1]", "host.docker.internal"),
    _public.netloc.removesuffix(f":{_public.port}"),
    *env.list("SUPPORTDESK_HOSTS", default=[]),
]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
TRUSTED_PROXIES = read(
    "SUPPORTDESK_TRUSTED_PROXIES", [], each(partial(ipaddress.ip_network, strict=False)), "IP addresses or networks"
)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
SECURE_SSL_HOST = _public.netloc
SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$", "^metrics$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
SESSION_COOKIE_NAME = env.str("SUPPORTDESK_COOKIE", "supportdesk")
CSRF_FAILURE_VIEW = "supportdesk.core.tenants.login.views.stale_form"
# See `body_limits`. Django's own limit is that of a call or a form with files, which take a third more in JSON.
MAX_REQUEST_BYTES = 10 * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = 50 * 2**20
DATA_UPLOAD_MAX_NUMBER_FILES = 100
# What is kept of one mail. Of a larger one, up to the largest that a provider passes on, only the text is sure to be.
MAX_MAIL_BYTES = 35 * 2**20
MAX_POSTED_MAIL_BYTES = 160 * 2**20
# For a request's body to arrive, and for a client to take the next part of a download.
TRANSFER_SECONDS = number("SUPPORTDESK_TRANSFER_SECONDS", 120)
STATEMENT_SECONDS = number("SUPPORTDESK_STATEMENT_SECONDS", 30)
RATE_BURST = math.ceil(number("SUPPORTDESK_RATE_BURST", 50_000))
RATE_PER_SECOND = number("SUPPORTDESK_RATE_PER_SECOND", 200)
METRICS_TOKEN = env.ENVIRON.get("SUPPORTDESK_METRICS_TOKEN", "")
ERASURE_LIST = Path(env.str("SUPPORTDESK_ERASURE_LIST", "") or data_dir() / "erasures.log")

DATABASES = {"default": env.db_url_config(env.str("DATABASE_URL", "") or "postgresql:///supportdesk")}
DATABASES["default"]["ENGINE"] = "supportdesk.core.lib.postgresql"
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True, "DISABLE_SERVER_SIDE_CURSORS": True}
DATABASES["default"]["OPTIONS"] = {"connect_timeout": 5, **DATABASES["default"].get("OPTIONS", {})}
DATABASES["default"]["OPTIONS"]["server_side_binding"] = True
# Whoever has waited for a lock must see what its holder wrote, whatever level the server has as its default.
DATABASES["default"]["OPTIONS"]["isolation_level"] = IsolationLevel.READ_COMMITTED
avoid_unreadable_home()
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "tenants_cacheentry",
        "OPTIONS": {"MAX_ENTRIES": 10**9},  # Culling would let a flood of logins lift a lock-out.
    },
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 2000}},
}
SIMPLE_HISTORY_DATE_INDEX = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The waits between attempts, for replies and events alike: about 16 hours in all.
RETRY_SECONDS = read(
    "SUPPORTDESK_RETRY_SECONDS",
    [5, 20, 60, 120, 300, 900, 1800, 3600, 7200, 14400, 14400, 14400],
    each(float),
    "numbers, such as 5,20,60",
)
# How long to wait for a draft after each time that n8n is asked for one. After the last, a person is shown the ticket.
DRAFT_WAIT_SECONDS = read(
    "SUPPORTDESK_DRAFT_WAIT_SECONDS", [180, 600, 1800, 3600, 7200, 600], each(float), "numbers, such as 180,600"
)
# How long a claim outlives the worker that holds it.
LEASE_SECONDS = number("SUPPORTDESK_LEASE_SECONDS", 45)
WORDING_FOLDER = env.str("SUPPORTDESK_WORDING", default="")
EXTRA_CHECKS = env.list("SUPPORTDESK_CHECKS", default=[])
EMBEDDING_MODEL = env.str("SUPPORTDESK_EMBEDDING_MODEL", "") or "Xenova/all-MiniLM-L6-v2"
DEMO_MAILBOX = env.str("SUPPORTDESK_DEMO_MAILBOX", "")

# Mail to the team. Replies to customers go through channels.
EMAIL_IS_SET_UP = bool(env.str("EMAIL_URL", ""))
vars().update(read("EMAIL_URL", {}, env.email_url_config, "a URL such as smtp+tls://user:password@host:587"))
if vars().get("EMAIL_HOST_PASSWORD") and not vars().get("EMAIL_USE_SSL"):
    # django-environ would send it in the clear for smtp://. Port 465 speaks TLS from the start.
    EMAIL_USE_SSL = vars().get("EMAIL_PORT") == 465
    EMAIL_USE_TLS = not EMAIL_USE_SSL
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "supportdesk@localhost")

INSTALLED_APPS = [
    "supportdesk.core.audit",
    "supportdesk.core.tenants",
    "supportdesk.core.webhooks",
    "tickets",
    "approvals",
    "approvals.delivery",
    "approvals.saved",
    "conversations",
    "supportdesk.desk",
    "supportdesk.mail",
    "supportdesk.reports",
    "supportdesk.privacy",
    "supportdesk.n8n",
    "supportdesk.ops",
    *read("SUPPORTDESK_APPS", [], each(str), "names of Django apps"),
    "supportdesk.apps.DeskAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "ninja",
    "pgtrigger",
    "procrastinate.contrib.django",
    "simple_history",
]
MIDDLEWARE = [
    "supportdesk.ops.middleware.front_door",
    "supportdesk.n8n.middleware.note_refusals",
    "supportdesk.api.middleware.api_lane",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "supportdesk.core.tenants.middleware.strict_pages",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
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
                "supportdesk.mail.queries.context",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True
LANGUAGE_CODE = "en"
# The screens are in English only, and looking for a translation of each label would take a tenth of a page's time.
USE_I18N = False
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "supportdesk.formats"

AUTH_USER_MODEL = "tenants.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "admin:index"
LOGOUT_REDIRECT_URL = "account_login"
AUTHENTICATION_BACKENDS = ["supportdesk.core.tenants.login.backends.Backend"]
SESSION_ENGINE = "supportdesk.core.tenants.login.backends"
ACCOUNT_ADAPTER = "supportdesk.core.tenants.login.adapters.Accounts"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = ""
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
# By account and never by address, which a whole office may share.
ACCOUNT_RATE_LIMITS = {
    "login": None,
    "login_failed": "10/15m/key",
    "reset_password": "5/15m/key",
    "reset_password_from_key": None,
}
PASSWORD_RESET_TIMEOUT = 3600
MFA_ADAPTER = "supportdesk.core.tenants.login.adapters.TwoFactor"
MFA_FORMS = {"activate_totp": "supportdesk.core.tenants.login.forms.ActivateTOTPForm"}
MFA_TOTP_ISSUER = "supportdesk"
MFA_TOTP_TOLERANCE = 1
MFA_ALLOW_UNVERIFIED_EMAIL = True
SOCIALACCOUNT_ADAPTER = "supportdesk.core.tenants.login.adapters.SingleSignOn"
SOCIALACCOUNT_LOGIN_ON_GET = True
OIDC_DOMAINS = read("SUPPORTDESK_OIDC_DOMAINS", [], each(str.lower), "domains, such as acme.com")
_issuer = env.str("SUPPORTDESK_OIDC_ISSUER", "")
if _issuer:
    _provider = {
        "provider_id": "sso",
        "name": env.str("SUPPORTDESK_OIDC_NAME", "") or "single sign-on",
        "client_id": env.str("SUPPORTDESK_OIDC_CLIENT_ID"),
        "secret": env.ENVIRON.get("SUPPORTDESK_OIDC_CLIENT_SECRET", ""),
        "settings": {
            "server_url": _issuer.rstrip("/"),
            "oauth_pkce_enabled": True,
        },
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider]}}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "supportdesk.core.lib.logs.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "supportdesk": {
            "level": read(
                "SUPPORTDESK_LOG_LEVEL",
                "INFO",
                lambda name: logging.getLevelNamesMapping()[name.upper()],
                "info, warning or error",
            )
        },
        "django": {"handlers": [], "level": "ERROR"},
        # These quote the database's errors, and repeat what the worker says of an outage.
        **{name: {"level": "CRITICAL"} for name in ("psycopg", "procrastinate")},
    },
}
