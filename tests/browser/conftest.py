import pytest

from iris_ray.client.chromium import chromium


@pytest.fixture(scope="module")
def browser():
    """For one module, as Playwright keeps this thread's event loop running."""
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 800, "height": 600}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
