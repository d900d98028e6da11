"""Files, from a customer to the reviewer, and from a proposal or a reviewer to the customer."""

import base64
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from supportdesk.core.lib.db import past_the_triggers
from supportdesk.core.lib.errors import Refusal
from supportdesk.desk.erasure import forget_abandoned_uploads
from tests.support.browser import requests_end
from tests.support.cast import Person, command, later, work
from tests.support.mails import PDF, PHOTO, attachment, files_in, mail
from tickets.models import File


def upload(name="label.pdf", data=PDF):
    return SimpleUploadedFile(name, data, "application/pdf")


def with_file(desk, **fields):
    """Returns the entry of a file that the customer sent."""
    return desk.says(message={"attachments": [attachment(**fields)]})["messages"][-1]["attachments"][0]


def stored():
    return sorted(bytes(each.data) for each in File.objects.all())


def test_a_customers_pictures_are_shown_and_other_files_can_be_opened(acme):
    whole = mail('<p>See <img src="cid:one"> <img src="https://tracker.example/pixel"></p>', "html")
    whole.add_related(PHOTO, "image", "png", cid="<one>")
    whole.add_attachment(PDF, "application", "pdf", filename="Rechnung ü.pdf")
    snapshot = acme.gets_mail(whole)
    photo, invoice = snapshot["messages"][0]["attachments"]
    page = acme.ticket_page(acme.reviewer, snapshot["ticketId"])
    assert f'<img src="/admin/t/acme/files/{photo["id"]}/"' in page.html
    assert "tracker.example" not in page.html
    for file, data, shown in ((photo, PHOTO, "inline"), (invoice, PDF, "attachment")):
        by_page = acme.reviewer.client.get(f"/admin/files/{file['id']}/")
        by_api = acme.api.get(file["url"].partition("/api/v1")[2])
        assert by_page.getvalue() == by_api.getvalue() == data
        assert by_page["Content-Disposition"].startswith(shown)


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("a.html", "text/html"),
        ("a.svg", "image/svg+xml"),
        ("a.png", "image/png"),
        ("a.js", ""),
        ('a"\r\nX: y', "x\r\ny"),
    ],
)
def test_a_file_is_never_served_as_active_content(acme, name, declared):
    file = with_file(acme, name=name, contentType=declared, data=b"<svg><script>alert(1)</script></svg>")
    assert "<img" not in acme.ticket_page(acme.reviewer).html
    for response in (acme.reviewer.client.get(f"/admin/files/{file['id']}/"), acme.api.get(f"/files/{file['id']}")):
        assert response["Content-Type"] == "application/octet-stream"
        assert response["Content-Disposition"].startswith("attachment")
        assert response["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in response["Content-Security-Policy"]


def test_a_file_is_served_only_to_those_who_may_see_its_ticket(acme, globex):
    pk = with_file(acme)["id"]
    for outsider in (globex.admin, acme.person("lead", "sales", teams=["sales"])):
        assert outsider.open(f"/admin/files/{pk}/").status == 404
    for token in (globex.api, acme.token("draft", teams=["sales"])):
        assert token.get(f"/files/{pk}").status_code == 404
    assert "Log in" in Person().open(f"/admin/files/{pk}/").text
    assert acme.api.get("/files/nonsense").status_code == 404


@pytest.mark.parametrize(
    "spell",
    [
        lambda data: base64.encodebytes(data).decode(),
        lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
        lambda data: f"data:image/png;base64,{base64.b64encode(data).decode()}",
    ],
)
def test_base64_as_it_really_comes(acme, spell):
    acme.says(message={"attachments": [{"name": "a.png", "data": spell(PHOTO + b"\xfb\xff\xfe\xff")}]})
    assert stored() == [PHOTO + b"\xfb\xff\xfe\xff"]


@pytest.mark.parametrize(("data", "cause"), [("no base64!", "base64"), ("database", "Extract from File"), ("", "data")])
def test_data_that_is_no_file_is_refused_by_name(acme, data, cause):
    acme.says()
    response = acme.try_proposing(attachments=[{"name": "a.pdf", "data": data}])
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_only_files_may_take_a_call_past_ten_megabytes(acme):
    large = bytes(range(256)) * 50_000
    assert acme.api.get(f"/files/{with_file(acme, data=large)['id']}").getvalue() == large
    assert acme.try_proposing("x" * len(large)).status_code == 413
    too_large = acme.try_proposing(attachments=[attachment(data=large * 2 + large[: 2**20])])
    assert (too_large.status_code, "25 MB" in too_large.json()["detail"]) == (413, True)


def test_no_page_or_snapshot_reads_a_files_bytes(acme):
    with_file(acme)
    proposal = acme.propose(attachments=[attachment()])
    with CaptureQueriesContext(connection) as queries:
        acme.snapshot()
        acme.outcome(proposal)
        for url in (proposal, "/admin/queues/review/", "/admin/tickets/", acme.ticket().get_absolute_url()):
            assert acme.lead.open(url).status == 200
    assert not any("tickets_file" in each["sql"] for each in queries)


def test_a_proposals_files_arrive_as_they_were_approved(acme, smtp):
    acme.says()
    files = {"Rücksendung 日本.pdf": PDF, 'a "b".txt': b"one\ntwo\r\n", "old.eml": bytes(mail())}
    acme.approve(acme.propose(attachments=[attachment(name, data) for name, data in files.items()]))
    work()
    assert files_in(smtp.mails[0]) == files
    assert smtp.texts == ["Please share the order reference."]
    assert "Rücksendung 日本.pdf" in acme.delivery_page(acme.auditor).text
    assert "intact" in command("audit verify")


def test_the_same_text_with_another_file_is_no_repeat(acme):
    version = acme.says()["ticketVersion"]
    first = acme.propose(attachments=[attachment()])
    assert acme.try_proposing(ticketVersion=version, attachments=[attachment()]).json() == first
    assert acme.try_proposing(ticketVersion=version, attachments=[attachment(data=b"other")]).status_code == 409


@pytest.mark.parametrize(("adds", "removes"), [(True, False), (False, True), (True, True)])
def test_adding_removing_or_swapping_a_file_makes_a_new_version(acme, smtp, adds, removes):
    acme.says()
    proposal = acme.propose(attachments=[attachment("old.pdf", b"old")])
    [old] = acme.outcome(proposal)["final"]["attachments"]
    page = acme.reviewer.open(proposal)
    for _ in range(2):
        changes = {"attach": [upload()] * adds, "removeFile": [old["id"]] * removes}
        assert page.approve(**changes).status == 200
    work()
    outcome = acme.outcome(proposal)
    assert outcome["state"] == "edited"
    assert outcome["final"]["digest"] != proposal["digest"]
    [sent] = smtp.mails
    assert files_in(sent) == ({} if removes else {"old.pdf": b"old"}) | ({"label.pdf": PDF} if adds else {})


def test_an_upload_outlives_a_stale_page(acme, smtp):
    page = acme.reviewer.open(acme.drafted())
    acme.says("One more thing.")
    stale = page.approve(attach=upload())
    assert (stale.status, "label.pdf" in stale.text) == (409, True)
    stale.save(do="keep").approve()
    work()
    assert files_in(smtp.mails[0]) == {"label.pdf": PDF}


def test_another_tickets_file_cannot_be_attached(acme, smtp):
    theirs = with_file(acme)
    acme.approve(acme.drafted(ticket="T-2", customer={"email": "bo@b.example"}), uploaded=theirs["id"])
    work()
    assert files_in(smtp.mails[0]) == {}


def test_what_was_attached_for_one_customer_does_not_go_to_the_next(acme, smtp):
    acme.says()
    proposal = acme.propose(attachments=[attachment("invoice.pdf", b"Dana's")], cc="boss@example.com")
    acme.patch(customer={"id": "c-10", "email": "bo@b.example"})
    acme.reviewer.open(proposal).save(do="keep", attach=upload()).approve()
    work()
    assert (files_in(smtp.mails[0]), smtp.envelopes[0].rcpt_tos) == ({"label.pdf": PDF}, ["bo@b.example"])


def test_changed_bytes_are_never_sent_and_fail_the_audit(acme, smtp):
    acme.says()
    acme.approve(acme.propose(attachments=[attachment()]))
    with past_the_triggers("no_update", File):
        File.objects.update(data=b"swapped")
    work()
    assert smtp.mails == []
    with pytest.raises(Refusal, match="was changed or removed"):
        command("audit verify")


def test_export_and_erasure_cover_files(acme, tmp_path):
    with_file(acme, name="../photo.png", data=PHOTO)
    acme.propose(attachments=[attachment()])
    acme.says(ticket="T-2", customer={"email": "bo@b.example"}, message={"attachments": [attachment(data=b"Bo's")]})
    command("export --tenant acme --customer c-9 --output", tmp_path / "dana.zip")
    with zipfile.ZipFile(tmp_path / "dana.zip") as archive:
        files = [name for name in archive.namelist() if name.startswith("files/")]
        assert sorted(map(archive.read, files)) == sorted([PDF, PHOTO])
        assert not any(".." in name for name in files)
    command("erase --tenant acme --customer c-9 --yes")
    assert stored() == [b"Bo's"]
    assert "intact" in command("audit verify")


def test_a_file_on_someone_elses_ticket_goes_with_its_sender(acme):
    first = mail(files={"zed.pdf": ("application/pdf", b"Zed's")})
    acme.gets_mail(first)
    acme.gets_mail(mail(From="al@a.example", Subject="My own"))
    acme.gets_mail(mail(From="al@a.example", References=first["Message-ID"], files={"a.pdf": ("application/pdf", PDF)}))
    command("erase --tenant acme --customer al@a.example --yes")
    assert stored() == [b"Zed's"]
    assert "intact" in command("audit verify")


def test_retention_deletes_files_and_uploads_that_no_draft_took(acme, monkeypatch):
    with_file(acme, data=PHOTO)
    page = acme.reviewer.open(acme.propose())
    assert page.approve(attach=upload(), cc="nonsense").status == 422
    assert stored() == sorted([PDF, PHOTO])
    acme.api.post("/tickets", {"ticketId": "T-42", "status": "closed"})
    acme.set(retention_days=30)
    forget_abandoned_uploads(now=later(days=2))
    assert stored() == [PHOTO]
    moment = later(days=40)
    monkeypatch.setattr("django.utils.timezone.now", lambda: moment)
    command("purge --tenant acme --yes")
    assert stored() == []


def test_in_a_browser_the_photo_shows_and_a_file_goes_with_the_approval(acme, smtp, live_server, settings, tab):
    settings.SUPPORTDESK_URL = live_server.url
    ticket = acme.gets_mail(mail(Cc="al@z.example", files={"lid.png": ("image/png", PHOTO)}))["ticketId"]
    page = tab(acme.propose("Sorry.", ticket, format="markdown")["reviewUrl"], acme.reviewer.email)
    expect(page.locator(".message img")).to_have_js_property("naturalWidth", 8)
    page.get_by_label("The reply", exact=True).fill("Use **this** label.")
    expect(page.locator("#preview strong")).to_have_text("this")
    page.get_by_label("al@z.example").check()
    page.reload()
    expect(page.locator("#addressing")).to_contain_text("Cc al@z.example")
    page.set_input_files("[type=file]", {"name": "label.pdf", "mimeType": "application/pdf", "buffer": PDF})
    page.set_input_files("[type=file]", {"name": "b.txt", "mimeType": "text/plain", "buffer": b"Second"})
    expect(page.locator("#chosen")).to_contain_text("label.pdf")
    page.keyboard.press("a")
    expect(page.locator(".toast")).to_be_visible()
    requests_end()
    work()
    [sent] = smtp.mails
    assert (files_in(sent), sent["Cc"]) == ({"label.pdf": PDF, "b.txt": b"Second"}, "al@z.example")


def test_an_erasure_counts_each_file_once(acme):
    acme.says(message={"attachments": [attachment()]})
    acme.says("Here it is again.", message={"attachments": [attachment(), attachment("lid.png", PHOTO)]})
    assert "Files: 2" in command("erase --tenant acme --customer c-9")
