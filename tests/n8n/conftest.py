"""One supportdesk, one n8n and their surroundings, shared by every test here. Each test has tickets of its own."""

from contextlib import ExitStack
from itertools import count

import pytest

from tests.n8n.install import install
from tests.n8n.rig import Company, Rig, Ticket

_numbers = count(1001)


@pytest.fixture(scope="session")
def whole_rig(tmp_path_factory):
    install()
    with ExitStack() as stack:
        yield Rig(stack, tmp_path_factory.mktemp("rig"))


@pytest.fixture
def rig(whole_rig):
    whole_rig.model.reset()
    whole_rig.smtp.faults.clear()
    yield whole_rig
    whole_rig.model.reset()
    whole_rig.settle()


@pytest.fixture(scope="session")
def acme(whole_rig):
    """Its mail and redrafts go to the AI Agent node."""
    return Company(whole_rig, "acme", drafts_with="draft", inbox=True)


@pytest.fixture(scope="session")
def globex(whole_rig):
    """Another tenant in the same n8n, whose redrafts go to Message an Agent."""
    return Company(whole_rig, "globex", drafts_with="draft-agent")


@pytest.fixture(params=["draft", "draft-agent"])
def runtime(request):
    return request.param


@pytest.fixture
def new_ticket(rig, acme):
    return lambda company=acme, number=None, **fields: Ticket(company, number or next(_numbers), **fields)


@pytest.fixture
def ticket(new_ticket):
    return new_ticket()
