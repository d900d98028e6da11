"""The review desk in Chromium."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.delivery.actions.channels import save_channel
from approvals.models import Decision, Draft
from conversations.models import Session
from tests.support.browser import log_in, requests_end
from tests.support.cast import Person, work
from tests.support.installation import until
from tests.support.receivers import DROP

expect.set_options(timeout=20_000)


@pytest.fixture
def desk(live_server, settings, acme, tab):
    """Opens a path, or a proposal's review page, as a person."""
    settings.SUPPORTDESK_URL = live_server.url

    def open_as(person, where="/admin/", **options):
        url = where["reviewUrl"] if isinstance(where, dict) else live_server.url + where
        name = settings.SESSION_COOKIE_NAME
        login = {"name": name, "value": Person(person.user).client.cookies[name].value, "domain": "localhost"}
        state = {
            "cookies": [login | {"path": "/", "expires": -1, "httpOnly": True, "secure": False, "sameSite": "Lax"}]
        }
        return tab(url, storage_state=state, **options)

    return open_as


def reply(page):
    return page.get_by_label("The reply", exact=True)


def on_screen(page, text):
    expect(reply(page)).to_have_value(text)
    page.wait_for_load_state()
    expect(page.get_by_role("button", name="Approve and next")).to_be_enabled()
    # This waits for a paint. Until then, no warning or action counts as seen.
    expect(page.locator("body")).to_be_in_viewport()


def test_a_morning_by_keyboard(acme, desk, smtp):
    acme.set(hold_seconds=600)
    for name in ("Good", "Typo", "Rude", "Later", "We will refund you."):
        acme.drafted(name, name[:4])
    page = desk(acme.reviewer)
    press = page.keyboard.press
    press("s")
    on_screen(page, "Good")
    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Undo the last approval")
    press("Escape")
    press("a")
    on_screen(page, "Typo")
    press("u")
    on_screen(page, "Good")
    press("c")
    on_screen(page, "Typo")
    press("e")
    press("Control+a")
    page.keyboard.type("A fixed text")
    press("Control+Enter")
    on_screen(page, "Rude")
    page.keyboard.type("r3A warmer tone\n")
    on_screen(page, "Later")
    press("j")
    on_screen(page, "We will refund you.")
    page.keyboard.type("awo")
    expect(page.get_by_text("Nothing more for you")).to_be_visible()
    requests_end()
    work(seconds=601)
    assert sorted(smtp.texts) == ["A fixed text", "Good", "We will refund you."]
    assert [acme.snapshot(each)["status"] for each in ("Good", "Typo", "Late", "We w")] == [
        "closed",
        "sent",
        "drafted",
        "open",
    ]
    assert {"reason": "tone", "note": "A warmer tone"}.items() <= acme.snapshot("Rude")["feedback"].items()


def test_a_held_key_or_a_double_press_approves_one_draft(acme, desk):
    first, _ = acme.drafted("First", "1"), acme.drafted("Second", "2")
    page = desk(acme.reviewer, first)
    page.clock.install()
    page.clock.pause_at("2100-01-01")
    page.keyboard.down("a")
    # The picture of the next draft has no toast, so this waits for the real page.
    expect(page.locator(".toast")).to_contain_text("approved")
    expect(reply(page)).to_have_value("Second")
    page.keyboard.press("Control+Enter")
    page.keyboard.press("c")
    page.clock.run_for(1000)
    on_screen(page, "Second")
    page.keyboard.down("a")  # Still held, so this is a repeat.
    page.keyboard.up("a")
    page.keyboard.press("j")
    expect(page.get_by_text("Nothing more for you")).to_be_visible()
    assert Decision.objects.count() == 1


@pytest.mark.parametrize("scripts", [True, False])
def test_a_long_draft_approved_untouched_is_unedited(acme, desk, smtp, scripts):
    text = ("\n" + "Zoë 😀 & <b> ".ljust(64, "z")) * 30 + " " * 49 + "\n"
    proposal = acme.drafted(text)
    page = desk(acme.reviewer, proposal, java_script_enabled=scripts)
    page.get_by_role("button", name="Approve and next").dblclick()
    expect(page.get_by_text("All clear")).to_be_visible()
    requests_end()
    work()
    assert len(text) == 2000
    assert Draft.objects.count() == 1
    assert Decision.objects.get().digest == proposal["digest"]
    assert smtp.texts == [text]


def test_two_reviewers_get_different_drafts_and_see_each_other(acme, desk):
    first, _ = acme.drafted("First", "1"), acme.drafted("Second", "2")
    pages = [desk(acme.reviewer), desk(acme.lead)]
    for page, text in zip(pages, ("First", "Second"), strict=True):
        page.get_by_role("button", name="Start reviewing").click()
        on_screen(page, text)
    pages[1].goto(first["reviewUrl"])
    expect(pages[1].get_by_text("reviewer@acme.example has this draft open")).to_be_visible()
    pages[0].get_by_role("button", name="Approve and next").click()
    expect(pages[1].locator("#news")).to_contain_text("Draft approved")
    expect(pages[1].get_by_role("button", name="Approve and next")).to_be_disabled()


def test_an_open_page_shows_what_is_new_and_keeps_the_text(acme, desk):
    page = desk(acme.reviewer, acme.drafted("Hi"))
    reply(page).fill("My edit")
    acme.says("Mind the VIP", message={"author": "note"})
    expect(page.locator("#news")).to_contain_text("Mind the VIP")
    on_screen(page, "My edit")
    acme.says("It's ORD-7731")
    expect(page.locator("#news")).to_contain_text("It's ORD-7731")
    expect(page.get_by_role("button", name="Approve and next")).to_be_disabled()
    page.get_by_role("button", name="Keep my text").click()
    expect(page.get_by_role("heading", name="draft 2", exact=True)).to_be_visible()
    on_screen(page, "My edit")


CUT_OFF_ANSWERS = """() => {
    const whole = window.fetch;
    const broken = () => new ReadableStream({ start: (stream) => stream.error(new TypeError("network error")) });
    window.cutOff = 0;
    window.fetch = async (...given) => (++window.cutOff > 1 ? whole(...given) : new Response(broken()));
}"""


def test_an_answer_that_is_cut_off_halfway_does_not_end_the_news(acme, desk):
    page = desk(acme.reviewer, acme.drafted())
    page.evaluate(CUT_OFF_ANSWERS)
    page.wait_for_function("() => window.cutOff > 0")
    acme.says("One more thing.")
    expect(page.get_by_text("The ticket changed after")).to_be_visible()


def test_typed_text_survives_a_reload_and_an_expired_login(acme, desk):
    page = desk(acme.reviewer, acme.drafted("Hi"))
    reply(page).fill("See https://evil.example")
    page.reload()
    on_screen(page, "See https://evil.example")
    expect(page.locator("mark")).to_have_text("https://evil.example")
    reply(page).fill("Typed")
    expect(page.get_by_text("Unknown link.")).to_be_hidden()
    page.context.clear_cookies(name="supportdesk")
    page.get_by_role("button", name="Approve and next").click()
    log_in(page, acme.reviewer.email)
    on_screen(page, "Typed")
    page.get_by_role("link", name="Discard my edits").click()
    on_screen(page, "Hi")


def test_times_are_in_the_browsers_zone(acme, desk, tab):
    proposal = acme.drafted(message={"sentAt": "2026-01-04T09:12:00Z"})
    page = tab(proposal["reviewUrl"], acme.reviewer.email, timezone_id="Asia/Tokyo")
    expect(page.get_by_text("4 Jan 2026, 18:12")).to_be_visible()


@pytest.mark.parametrize(
    "options", [{}, {"color_scheme": "dark", "viewport": {"width": 375, "height": 700}}], ids=["wide", "dark phone"]
)
def test_every_kind_of_screen_is_accessible_and_fits(acme, desk, smtp, options):
    smtp.faults["DATA"] = [DROP]
    acme.api.call("PUT", "/policies/default", {"instruction": "Be kind."})
    acme.approved(ticket="T-1")
    work()
    stale = acme.drafted("مرحباً " + "x" * 300, subject="متى يصل طلبي؟ " + "y" * 100)
    acme.says("FYI\u202e", message={"author": "note"})
    proposal = acme.propose("We will refund you. https://evil.example", agent={"name": "drafter", "cost": 0.01})
    turns = [{"id": role, "role": role, "text": "Remembered"} for role in ("human", "tool", "ai")]
    acme.api.post(f"/conversations/{acme.snapshot()['conversationKey']}/turns", {"turns": turns})
    page = desk(acme.admin, **options)
    ticket, base = acme.ticket().get_absolute_url(), page.url.removesuffix("/admin/")
    lists = [
        "",
        "queues/review/",
        "queues/mine/",
        "tickets/",
        "deliveries/",
        "audit/",
        "settings/",
        "tokens/add/",
        "channels/",
    ]
    paths = [f"/admin/{each}" for each in (*lists, f"deliveries/{acme.delivery('T-1')['deliveryId']}/", "login/")]
    customer = f"/admin/customers/{acme.ticket().customer_id}/"
    paths += [f"{ticket}{each}" for each in ("", "history/", "compare/", "memory/")]
    paths += [f"{customer}{each}" for each in ("", "timeline/", "erase/")] + [Session.objects.get().get_absolute_url()]
    paths += [
        f"/admin/{each}" for each in ("search/?q=refund", "quality/", "quality/drafts/", "retention/", "audit/verify/")
    ]
    for url in (*(base + path for path in paths), stale["reviewUrl"], proposal["reviewUrl"]):
        page.goto(url)
        results = Axe().run(page)
        assert results.violations_count == 0, url + re.sub(r"\s+", " ", results.generate_report())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), url


@pytest.mark.parametrize("size", [{"width": 1280, "height": 720}, {"width": 390, "height": 700}])
def test_warnings_stay_in_sight_and_w_ticks_none_unseen(acme, desk, size):
    links = [f"See page{number}.example.net for more." for number in range(14)]
    page = desk(acme.reviewer, acme.drafted("\n\n\n".join(links)), viewport=size)
    reply(page).evaluate("area => area.scrollIntoView({block: 'start'})")
    rows = page.locator("[data-warning]")
    tick = page.get_by_label("I have checked these warnings")
    expect(rows.first).to_be_in_viewport()
    page.keyboard.press("w")
    expect(tick).not_to_be_checked()
    for _ in links:
        if not tick.is_checked():
            page.keyboard.press("w")
    expect(tick).to_be_checked()
    expect(rows.last).to_be_in_viewport()


PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True}
LONG = "\n\n".join(["Please share the order reference."] * 50)


def notes(desk, ticket="T-42"):
    return list(desk.ticket(ticket).messages.filter(author="note").values_list("body", flat=True))


def test_an_edit_and_a_note_are_kept_until_the_server_has_them(acme, desk):
    proposal = acme.drafted()
    page = desk(acme.reviewer, proposal)
    reply(page).fill("My own words")
    page.get_by_text("Add a note for the team").first.click()
    page.get_by_label("Note for the team").fill("Rang them")
    page.route("**/drafts/*/", lambda route: route.abort())
    page.get_by_role("button", name="Approve and next").click()
    page.wait_for_url("chrome-error://**")
    page.unroute("**/drafts/*/")
    page.goto(proposal["reviewUrl"].partition("drafts")[0])
    page.goto(proposal["reviewUrl"])
    on_screen(page, "My own words")
    page.get_by_role("button", name="Add the note").click()
    expect(page.get_by_label("Note for the team")).to_have_value("")
    page.reload()
    page.keyboard.type("nAnd wrote")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(page.get_by_text("All clear")).to_be_visible()
    assert sorted(notes(acme)) == ["And wrote", "Rang them"]
    assert page.evaluate("Object.keys(sessionStorage)") == []


def test_a_tickets_note_and_assignee_are_saved_with_any_button(acme, desk):
    acme.says()
    page = desk(acme.reviewer, acme.ticket().get_absolute_url())
    page.get_by_label("Add a note for the team").fill("Rang them")
    page.get_by_label("Assignee").select_option(index=1)
    page.get_by_label("Write a reply").fill("Hello")
    page.get_by_role("button", name="Review this reply").click()
    on_screen(page, "Hello")
    assert (notes(acme), bool(acme.ticket().assignee_id)) == (["Rang them"], True)


def test_undo_stays_in_view_and_the_toast_says_when_the_reply_was_stopped(acme, desk):
    acme.set(hold_seconds=600)
    first, *_ = [acme.drafted(LONG, name) for name in "123"]
    page = desk(acme.reviewer, first, **PHONE)
    page.keyboard.press("a")
    undo = page.get_by_role("button", name="Undo")
    expect(undo).to_be_in_viewport()
    second = page.url
    page.keyboard.press("j")
    page.wait_for_url(lambda url: url != second)
    expect(undo).to_be_in_viewport()
    acme.says("One more thing.", "1")
    expect(page.locator(".toast")).to_contain_text("was stopped")
    page.locator(".toast").get_by_role("link", name="See your text").click()
    page.wait_for_url(f"**/{first['draftId']}/")


def test_a_digit_in_a_note_picks_no_reason_and_a_closing_can_be_undone(acme, desk):
    page = desk(acme.reviewer, acme.drafted("Hello"))
    page.keyboard.type("rorder 5 is wrong\n")
    expect(page.get_by_label("Note for the agent")).to_have_value("order 5 is wrong")
    assert not Decision.objects.exists()
    page.keyboard.type("5\n")
    expect(page.locator(".toast")).to_contain_text("closed, with no reply")
    page.keyboard.press("u")
    on_screen(page, "Hello")
    assert acme.snapshot()["status"] == "drafted"


def test_a_draft_is_rejected_by_touch(acme, desk):
    page = desk(acme.reviewer, acme.drafted(), **PHONE)
    page.get_by_role("button", name="Reject").tap()
    page.get_by_role("radio").first.tap()
    page.get_by_role("button", name="Confirm").tap()
    expect(page.locator(".toast")).to_contain_text("rejected")


def test_the_notice_of_two_approvals_follows_the_text_and_a_refused_c_closes_nothing(acme, desk, smtp):
    acme.set(second_reviewer="flagged")
    page = desk(acme.reviewer, acme.drafted("We will refund you."))
    expect(page.get_by_text("This needs two approvals")).to_be_visible()
    page.keyboard.press("c")
    reply(page).fill("Please share the order reference.")
    expect(page.get_by_text("This needs two approvals")).to_have_count(0)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("All clear")).to_be_visible()
    requests_end()
    work()
    assert acme.snapshot()["status"] == "sent"


def test_news_stays_in_view_while_one_types_at_the_end(acme, desk):
    page = desk(acme.reviewer, acme.drafted(LONG))
    page.keyboard.type("e More.")
    acme.says("One more thing.")
    news = page.get_by_role("button", name="Keep my text")
    expect(news).to_be_attached()
    page.keyboard.type(" And more.")
    expect(page.get_by_text("The ticket changed after")).to_be_in_viewport()


def test_a_run_through_mine_ends_when_one_turns_to_another_queue(acme, desk):
    proposals = [acme.drafted(f"Reply {name}", name) for name in "123"]
    acme.ticket_page(acme.reviewer, "1").submit(do="triage", assignee=acme.reviewer.user.pk, priority="normal")
    page = desk(acme.reviewer, "/admin/queues/mine/")
    page.keyboard.press("s")
    on_screen(page, "Reply 1")
    page.get_by_role("link", name=re.compile("^Review")).first.click()
    page.wait_for_url("**/queues/review/")
    page.goto(proposals[0]["reviewUrl"])
    page.keyboard.press("a")
    on_screen(page, "Reply 2")


def test_after_a_lost_race_the_text_that_was_sent_is_shown(acme, desk, smtp):
    proposal = acme.drafted("Theirs")
    page = desk(acme.reviewer, proposal)
    page.route("**/watch/", lambda route: route.abort())
    page.reload()  # The first poll may have left before the route was in place.
    requests_end()
    reply(page).fill("Mine")
    acme.lead.open(proposal).approve()
    work()
    page.keyboard.press("Control+Enter")
    expect(page.locator("section.card", has_text="Your edit, which wasn't sent")).to_contain_text("Mine")
    expect(reply(page)).to_have_value("Theirs")


# The picture isn't in the document until it is shown.
SHOW_WHAT_IS_AHEAD = """() => {
    const fetchAhead = Ahead.prototype.fetch;
    Ahead.prototype.fetch = function (url) {
        window.ahead = this;
        return fetchAhead.call(this, url);
    };
}"""
IS_PICTURED = "(text) => window.ahead?.picture?.querySelector('textarea[name=body]').value === text"


def test_the_next_draft_is_painted_at_once_and_decides_nothing_until_the_server_has_answered(acme, desk):
    first = acme.drafted("First", "T-1")
    acme.drafted("Second", "T-2")
    acme.drafted("Third", "T-3")
    page = desk(acme.reviewer, first)
    held = []

    def hold_posts(route):
        if route.request.method == "POST":
            held.append(route)
        else:
            route.continue_()

    page.route(f"**/drafts/{first['draftId']}/", hold_posts)
    page.reload()  # A page that is already open can get a request past a new route.
    page.evaluate(SHOW_WHAT_IS_AHEAD)
    page.wait_for_function(IS_PICTURED, arg="Second")
    # The picture is fetched again when the next draft is overtaken.
    acme.says("Never mind.", ticket="T-2")
    page.wait_for_function(IS_PICTURED, arg="Third")
    page.keyboard.press("a")
    expect(page.locator("textarea[name=body]")).to_have_value("Third")
    expect(page.get_by_text("Saving…")).to_be_visible()
    page.keyboard.type("aco")
    acme.says("And another thing.", ticket="T-3")
    until(lambda: page.title() and held)  # Playwright runs a route's handler only during a call to the page.
    held[0].continue_()
    expect(page.get_by_text("All clear")).to_be_visible()
    assert [each.draft.body for each in Decision.objects.all()] == ["First"]


def test_snooze_duplicate_and_spam_by_keyboard_each_with_its_undo(acme, desk):
    acme.says(ticket="T-1")
    page = desk(acme.reviewer, acme.drafted("The reply."))
    for keys, said in (
        ("zfriday\n", "snoozed until Fri"),
        ("d\n", "closed as a duplicate"),
        ("xa\n", "marked as spam"),
    ):
        on_screen(page, "The reply.")
        page.keyboard.type(keys)
        expect(page.locator(".toast")).to_contain_text(said)
        page.keyboard.press("u")
    on_screen(page, "The reply.")
    assert not Decision.objects.exists()
    page.keyboard.type("z3 days")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".toast")).to_contain_text(re.compile(r"approved.*snoozed until", re.DOTALL))


def test_a_saved_reply_is_inserted_by_typing_before_the_signature(acme, routine, desk):
    save_channel(actor=acme.operator, name="email", new=False, signature="Acme Support")
    page = desk(acme.reviewer, acme.drafted("Yes/no.", context={"order": "A-7"}))
    on_screen(page, "Yes/no.\n\nAcme Support")
    page.keyboard.type("e /wher")
    expect(page.get_by_role("option", name="Where is my order")).to_contain_text("You must fill in: context.status")
    page.keyboard.press("Enter")
    expect(reply(page)).to_have_value(re.compile("order A-7"))
    page.keyboard.type("packed")
    text = "Yes/no. Hello Dana, thank you for asking about order A-7. Its status is: packed.\n\nAcme Support"
    expect(reply(page)).to_have_value(text)


def test_a_saved_reply_that_replaces_the_whole_text_is_signed(acme, routine, desk):
    save_channel(actor=acme.operator, name="email", new=False, signature="Acme Support")
    routine.save("We are looking for it.")
    proposal = acme.drafted("Yes.")
    page = desk(acme.reviewer, acme.reviewer.open(proposal).submit(do="keep", body="No.\n\nAcme Support").url)
    on_screen(page, "No.\n\nAcme Support")
    page.keyboard.type("e Sorry.")
    expect(reply(page)).to_have_value("No. Sorry.\n\nAcme Support")
    page.keyboard.press("Control+a")
    page.keyboard.type("/wher")
    expect(page.get_by_role("option", name="Where is my order")).to_be_visible()
    page.keyboard.press("Enter")
    expect(reply(page)).to_have_value("We are looking for it.\n\nAcme Support")
    page.keyboard.type(" Bye.")
    expect(reply(page)).to_have_value("We are looking for it. Bye.\n\nAcme Support")


def test_the_title_counts_what_waits_and_a_background_tab_notifies(acme, desk):
    page = desk(acme.reviewer, "/admin/notifications/")
    page.clock.install()
    page.add_init_script("""
        window.told = [];
        document.hasFocus = () => false;
        window.Notification = class extends EventTarget {
            static permission = "granted";
            static requestPermission() {}
            constructor(title, options) { super(); told.push(options.body); }
        };
    """)
    page.reload()
    page.get_by_label("Notify me in this browser").check()
    page.wait_for_function("() => localStorage.length > 0")
    acme.drafted()
    page.clock.run_for(41_000)
    expect(page).to_have_title(re.compile(r"^\(1\) Notifications"))
    assert page.evaluate("told") == ["Drafts waiting for review: 1"]


def test_the_warning_of_a_missing_file_follows_the_files_that_are_chosen(acme, desk):
    page = desk(acme.reviewer, acme.drafted("The manual is attached."))
    warning = page.get_by_text("No file is attached.")
    expect(warning).to_be_visible()
    page.locator("[name=attach]").set_input_files({"name": "manual.txt", "mimeType": "text/plain", "buffer": b"Hi"})
    expect(warning).to_have_count(0)
    page.locator("#chosen").get_by_role("button").click()
    expect(warning).to_be_visible()


def test_a_decided_saved_reply_fits_a_phone(acme, desk, routine):
    proposal = routine.ask()
    acme.approve(proposal, body="Other words.")
    page = desk(acme.reviewer, proposal, viewport={"width": 375, "height": 700})
    expect(page.get_by_text("Saved reply: order-status")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_buttons_of_a_long_notice_stay_in_view(acme, desk):
    proposal = acme.drafted()
    for number in range(8):
        acme.says(f"One more thing, number {number}.")
    page = desk(acme.reviewer, proposal)
    expect(page.get_by_role("button", name="Keep my text as a new version")).to_be_in_viewport()
