from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.crowd_answers import BANK, MIRA, TEXT
from tests.support.factories import add_answered_sentence
from tests.support.training.model_versions import add_approved_sentences, add_version


def test_an_admin_rolls_back_to_a_model_version_on_a_phone(project_fixture, open_page):
    add_approved_sentences(project_fixture.project, 50)
    add_answered_sentence(project_fixture, TEXT, [MIRA, BANK], suggestions=[MIRA])
    add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 70, 61, model_type="bert", approved_count=500)
    add_version(project_fixture.project, 80, 70, model_type="bert", approved_count=1000)
    page = open_page(project_fixture.admin, "/p/news/", viewport={"width": 390, "height": 800})
    for link, heading in [("See the models", "Learning curve"), ("2 · BERT", "Confusions")]:
        page.get_by_role("link", name=link).click()
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
        violations = Axe().run(page).response["violations"]
        assert [
            violation["id"]
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, link
    page.get_by_text("Go back to it…").click()
    page.get_by_role("button", name="Use version 2").click()
    expect(page.get_by_role("link", name="BERT, version 2")).to_be_visible()
    expect(page.get_by_label("Learn by itself")).not_to_be_checked()
