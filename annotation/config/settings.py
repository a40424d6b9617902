"""Django settings, read from the environment. See docs/deployment.md."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from django.utils.csp import CSP

from annotation.config.secret import extract_passwords, load_or_create_secret, read_url_variable

env = environ.Env()

HOME = Path(env.str("SPANMILL_HOME", "") or platformdirs.user_data_dir("spanmill"))
HOME = HOME.expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
MEDIA_ROOT = HOME / "files"
STORAGES = {
    "default": {"BACKEND": "annotation.config.storage.AtomicFileStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MODEL_CACHE = Path(
    env.str("SPANMILL_MODEL_CACHE", "") or platformdirs.user_cache_path("spanmill") / "models"
)
TRAINED_MODELS = HOME / "trained"  # Locally extracted models, and training in progress.
MODEL_DEVICE = env.str("SPANMILL_DEVICE", "auto")
WEB_PROCESSES = env.int("SPANMILL_WEB_PROCESSES", min(os.process_cpu_count() or 1, 4))
LEASE_SECONDS = max(2, env.int("SPANMILL_LEASE_SECONDS", 20))
SECRET_KEY = env.str("SPANMILL_SECRET_KEY", "") or load_or_create_secret(HOME / "secret-key")

# The public base URL. Links, allowed hosts and cookie security are derived from it.
PUBLIC_URL = (env.str("SPANMILL_URL", "") or "http://127.0.0.1:8000").rstrip("/")
_public_url_parts = urlsplit(PUBLIC_URL)
if (
    _public_url_parts.scheme not in {"http", "https"}
    or not _public_url_parts.hostname
    or _public_url_parts.path
):
    raise ImproperlyConfigured("SPANMILL_URL must look like https://example.org, with no path.")
_LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS = [
    *_LOOPBACK_HOSTS,
    _public_url_parts.netloc.removesuffix(f":{_public_url_parts.port}"),
]
ALLOWED_HOSTS += [host.strip() for host in env.list("SPANMILL_ALLOWED_HOSTS", default=[])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if _public_url_parts.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public_url_parts.netloc
    SECURE_REDIRECT_EXEMPT = ["^health$"]  # Health checks bypass the proxy.
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    # HSTS for subdomains and HSTS preloading would affect sites other than Spanmill.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
elif set(ALLOWED_HOSTS) <= set(_LOOPBACK_HOSTS):
    # These four checks require HTTPS, which loopback-only traffic does not need.
    SILENCED_SYSTEM_CHECKS = ["security.W004", "security.W008", "security.W012", "security.W016"]
# Spanmill does not terminate TLS, so an https URL implies a reverse proxy.
_proxy_count = env.str("SPANMILL_PROXIES", "") or (
    "1" if _public_url_parts.scheme == "https" else "0"
)
if not _proxy_count.isdecimal():
    raise ImproperlyConfigured(
        f"SPANMILL_PROXIES must be a number (the count of reverse proxies), found {_proxy_count!r}."
    )
PROXIES = int(_proxy_count)

_database_url = read_url_variable("DATABASE_URL", "postgres", "postgresql", "sqlite")
_redis_url = read_url_variable("REDIS_URL", "redis", "rediss", "redis+socket")
# Redacted from logs.
SECRETS = [SECRET_KEY, *extract_passwords(_database_url), *extract_passwords(_redis_url)]

if _database_url:
    _database_config = env.db("DATABASE_URL")
else:
    _database_config = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "spanmill.sqlite3"}
if _database_config["ENGINE"].endswith("sqlite3"):
    _database_config["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
        "PRAGMA cache_size=-32000",
    }
DATABASES = {"default": {**_database_config, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}

DATA_UPLOAD_MAX_NUMBER_FILES = 500  # Each file stays open; upload more as a zip archive.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 6000  # A bulk edit posts one field per selected occurrence.

BROKER_URL = _redis_url or f"embedded+sqlite:///{HOME / 'broker.sqlite3'}"

INSTALLED_APPS = [
    "annotation",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    # First, so that it also covers static files.
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "annotation.views.uploads.limit_request_size",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotation.views.errors.ErrorPageMiddleware",
    "annotation.views.outages.OutageMiddleware",
]
ROOT_URLCONF = "annotation.config.urls"
WSGI_APPLICATION = "annotation.config.wsgi.application"

# A wheel has templates/ and static/ inside the package; a checkout has them at its root.
_package_directory = Path(__file__).resolve().parent.parent
_assets_directory = (
    _package_directory if (_package_directory / "templates").is_dir() else _package_directory.parent
)
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets_directory / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets_directory / "static"]
WHITENOISE_USE_FINDERS = True  # Avoids a collectstatic step.

SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "style-src-attr": [CSP.UNSAFE_INLINE],  # label colours and bar lengths
    "base-uri": [CSP.NONE],
    "object-src": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

AUTH_USER_MODEL = "annotation.User"
AUTHENTICATION_BACKENDS = ["annotation.models.sign_in.Backend"]
SESSION_ENGINE = "annotation.models.sign_in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"

PROLIFIC_RETURN_URL = (
    env.str("SPANMILL_PROLIFIC_URL", "") or "https://app.prolific.com/submissions/complete"
)

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("ko", "한국어"), ("zh-hans", "简体中文"), ("zh-hant", "繁體中文")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 60 * 60
TIME_ZONE = "UTC"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "annotation.api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["annotation.api.rendering.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["annotation.api.rendering.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotation.api.errors.handle_exception",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Spanmill API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/(projects/{project}/)?",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"LoadFormatEnum": "annotation.api.loading.FORMAT_NAMES"},
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "annotation.config.logs.RedactingFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},  # Do not log 4xx responses.
}
