"""Production settings with a temporary SPANMILL_HOME per test run."""

import atexit
import os
import shutil
import tempfile

os.environ["SPANMILL_HOME"] = tempfile.mkdtemp(prefix="spanmill-test-")
atexit.register(shutil.rmtree, os.environ["SPANMILL_HOME"], ignore_errors=True)

from annotation.config.settings import *  # noqa: E402, F403
from annotation.config.settings import DATABASES, HOME  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}  # threads share a file
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_spanmill_{os.getpid()}"}
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # every test client would otherwise scan the static files
