"""From the key that approves a draft to the next one painted, in Chromium: python -m benchmarks.review"""

from playwright.sync_api import expect, sync_playwright

from benchmarks.rig import installation, spread
from tests.support.browser import QUIET, find_chromium, log_in
from tests.support.receivers import MailServer

DRAFTS, APPROVALS = 300, 40
NOTE_THE_KEY = "addEventListener('keydown', (e) => sessionStorage.pressed = performance.timeOrigin + e.timeStamp, true)"
SINCE_THE_KEY = """() => new Promise((done) => new PerformanceObserver((seen) => {
    const ready = performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd;
    done(performance.timeOrigin + Math.max(seen.getEntries().at(-1).startTime, ready) - sessionStorage.pressed);
}).observe({type: 'paint', buffered: true}))"""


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
        page.add_init_script(NOTE_THE_KEY)
        page.goto(f"{desk.url}/admin/")
        log_in(page, "lead@acme.example")
        page.keyboard.press("s")
        samples = []
        for n in range(APPROVALS + 1):
            expect(page.get_by_label("The reply", exact=True)).to_have_value(f"Reply {n}.")
            page.wait_for_load_state()
            samples.append(page.evaluate(SINCE_THE_KEY))
            expect(page.get_by_role("button", name="Approve and next")).to_be_enabled()
            page.keyboard.press("a")
            page.wait_for_timeout(600)  # Looking at the page meanwhile would take a core from it.
        print(f"Keystroke to the next draft, {APPROVALS} times: {spread(samples[1:])}")


if __name__ == "__main__":
    main()
