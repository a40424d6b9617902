"""The worker's pages in Korean and Chinese."""

import re
import shutil

import pytest
from django.test import Client
from msgspec.structs import replace

from annotation import schemes
from annotation.models import Project
from scripts import translate
from tests.support.factories import make_client

KOREAN_HEADERS = {"Accept-Language": "ko-KR,ko;q=0.9"}


def parse_page_language(response):
    return re.search('<html lang="(.*?)"', response.text)[1]


@pytest.mark.gettext
def test_every_marked_string_is_translated_and_compiled(tmp_path):
    locale_copy = shutil.copytree(translate.LOCALE_DIRECTORY, tmp_path / "locale")
    assert translate.update_catalogs(locale_copy) == "", "Run scripts/translate.py"
    for locale in translate.LOCALES:
        compiled_path = f"{locale}/LC_MESSAGES/django.mo"
        assert (locale_copy / compiled_path).read_bytes() == (
            translate.LOCALE_DIRECTORY / compiled_path
        ).read_bytes()


@pytest.mark.parametrize("locale", translate.LOCALES)
def test_translations_keep_the_placeholders_that_scripts_fill(locale):
    catalogue = (translate.LOCALE_DIRECTORY / locale / "LC_MESSAGES/django.po").read_text("utf-8")
    pairs = re.findall(r'msgid "(.*\{.*)"\nmsgstr "(.*)"', catalogue)
    assert pairs
    for english, translated in pairs:
        assert set(re.findall(r"\{\w+\}", english)) == set(re.findall(r"\{\w+\}", translated))


@pytest.mark.parametrize(
    ("accept_language", "tag", "expected_text"),
    [
        ("ko-KR", "ko", "로그인"),
        ("zh-CN", "zh-Hans", "登录"),
        ("zh-TW", "zh-Hant", "登入"),
        ("zh-HK", "zh-Hant", "登入"),
        ("nb", "en", "Sign in"),
    ],
)
def test_the_page_language_follows_accept_language(db, accept_language, tag, expected_text):
    page = Client().get("/", headers={"Accept-Language": accept_language})
    assert (parse_page_language(page), expected_text in page.text) == (tag, True)


def test_the_language_switcher_overrides_accept_language(db):
    client = Client(headers=KOREAN_HEADERS)
    page = client.post("/language/", {"language": "zh-hant", "next": "/sign-in/"}, follow=True)
    assert parse_page_language(page) == "zh-Hant"


@pytest.mark.parametrize("path", ["", "settings/", "batches/", "groups/"])
def test_an_untranslated_page_declares_english(project_fixture, path):
    page = make_client(project_fixture.admin).get(f"/p/news/{path}", headers=KOREAN_HEADERS)
    assert (parse_page_language(page), re.search("[가-힣]", page.text)) == ("en", None)


def test_error_pages_are_translated(project_fixture):
    response = make_client(project_fixture.worker).get("/p/news/settings/", headers=KOREAN_HEADERS)
    assert "news의 관리자 권한이 필요합니다." in response.text
    assert "닫힌 링크입니다" in Client().get("/join/gone/", headers=KOREAN_HEADERS).text


def test_a_built_in_description_is_translated_until_it_is_edited(project_fixture):
    scheme = schemes.load_builtin_scheme("conll")
    first, second, *_ = scheme.labels
    labels = (first, replace(second, description="100% <places>"))
    Project.objects.update(scheme=replace(scheme, labels=labels))
    page = make_client(project_fixture.worker).get("/p/news/work/", headers=KOREAN_HEADERS).text
    assert first.description not in page
    assert "실존 또는 가상 인물의 이름" in page
    assert "100% &lt;places&gt;" in page
