import pytest

from tests.serve.local import listening

pytestmark = pytest.mark.browser


@pytest.fixture
def server(page, tiny_siglip_model):
    """Fails the test if the page asks another host, or asks this one for what it lacks."""
    elsewhere = []
    with listening(tiny_siglip_model, api_key="secret") as running:
        page.context.route(
            lambda url: not url.startswith(f"{running.url}/"),
            lambda route: elsewhere.append(route.request.url) or route.abort(),
        )
        yield running
        page.wait_for_load_state("networkidle")
    assert (elsewhere, set(running.statuses)) == ([], {200})


def test_docs_asks_no_other_host_and_calls_a_route_with_the_key(page, server):
    page.goto(f"{server.url}/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill("secret")
    page.locator(".modal-ux button[type=submit]").click()
    page.locator(".modal-ux .close-modal").click()
    page.get_by_text("/v2/rerank").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert "relevance_score" in page.locator(".live-responses-table").inner_text()


def test_redoc_asks_no_other_host(page, server):
    page.set_viewport_size({"width": 1400, "height": 900})  # Its logo is in the sidebar, which a narrow page hides.
    page.goto(f"{server.url}/redoc")
    assert "Iris Ray" in page.locator("h1").first.inner_text()
    assert page.get_by_text("/v2/rerank").count()
