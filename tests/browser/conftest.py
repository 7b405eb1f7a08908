import pytest

from iris_ray.client.chromium import chromium
from tests.browser.inspector import DESKTOP, PHONE, opened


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


@pytest.fixture
def desktop(browser, tiny_siglip_model, tmp_path):
    """The inspector, with a mouse and a model that has one exit."""
    with opened(browser, DESKTOP, tiny_siglip_model, tmp_path) as inspector:
        yield inspector


@pytest.fixture
def phone(browser, tiny_model, tmp_path):
    """The inspector, with touch and a model that has a low exit."""
    with opened(browser, PHONE, tiny_model, tmp_path) as inspector:
        yield inspector


@pytest.fixture(params=["desktop", "phone"])
def either(request):
    return request.getfixturevalue(request.param)
