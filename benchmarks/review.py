"""From the key that approves a draft to the next one painted, in Chromium: python -m benchmarks.review"""

from playwright.sync_api import expect, sync_playwright

from benchmarks.rig import installation, spread
from tests.support.browser import QUIET, find_chromium, log_in
from tests.support.receivers import MailServer

DRAFTS = 300
APPROVALS = 40
# From the key's own timestamp to just after the frame that shows the next page.
PRESS_TO_PAINT = """(isReady) => {
    window.usualSubmit ??= submitInPlace;
    submitInPlace = (form, button, picture) => usualSubmit(form, button, isReady ? picture : null);
    window.took = new Promise((done) => addEventListener("keydown", (key) => {
        const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - key.timeStamp)));
        new MutationObserver(painted).observe(document.documentElement, {childList: true});
    }, {capture: true, once: true}));
}"""
READING_MS = 300


def main() -> None:
    with installation() as desk, MailServer() as smtp, sync_playwright() as playwright:
        desk.run("channel", "add", "email", smtp.url, "--tenant=acme")
        token = desk.run("token", "add", "n8n", "--tenant=acme")
        desk.serve()
        for n in range(DRAFTS):
            for text in ("My grinder is jammed. " * 8, "I tried that. " * 5, "Any news?"):
                ticket = {"ticketId": n, "customer": {"email": f"c{n % 100}@example.com"}, "message": {"body": text}}
                version = desk.call("/api/v1/tickets", ticket, token)[1]["ticketVersion"]
            desk.call("/api/v1/proposals", {"ticketId": n, "ticketVersion": version, "body": f"Reply {n}."}, token)

        page = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET).new_page()
        page.goto(f"{desk.url}/admin/")
        log_in(page, "lead@acme.example")
        page.keyboard.press("s")
        samples: dict[bool, list[float]] = {True: [], False: []}
        for n in range(2 * APPROVALS):
            # Every other time the picture of the next draft is thrown away, as if it had never been fetched.
            is_ready = bool(n % 2)
            expect(page.get_by_label("The reply", exact=True)).to_have_value(f"Reply {n}.")
            page.wait_for_load_state()
            expect(page.get_by_role("button", name="Approve and next")).to_be_enabled()
            page.wait_for_timeout(READING_MS)
            page.evaluate(PRESS_TO_PAINT, is_ready)
            page.keyboard.press("a")
            samples[is_ready].append(page.evaluate("window.took"))
        print(f"Keystroke to the next draft, {APPROVALS} times each")
        print(f"With the next draft held ready: {spread(samples[True])}")
        print(f"Without: {spread(samples[False])}")


if __name__ == "__main__":
    main()
