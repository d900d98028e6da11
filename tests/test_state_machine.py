"""Any order of messages, proposals, actions, decisions, standing approvals and sends keeps the three promises."""

from collections import Counter
from itertools import count

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from approvals.catalogue.actions import save_action_kind
from approvals.delivery.actions.outbox import claim_deliveries, sweep_deliveries
from approvals.delivery.models import UNRESOLVED
from approvals.queries import live_draft, needing_reply, needs_reply, waiting_workflow
from supportdesk.desk import queues
from tests.support.actions import DONE
from tests.support.cast import later
from tests.support.receivers import DROP
from tests.support.saved import AGENT
from tickets.models import Ticket

ANSWERS = [(200, {"outcome": "sent"}, {}), (200, {}, {}), (503, {}, {}), (400, {}, {}), DROP]
ACTION_COUNTS = st.sampled_from([0, 0, 1, 2])


def test_only_approved_text_arrives_at_most_once_and_nobody_is_forgotten(acme, hook, routine):
    acme.channel("chat", hook.url)
    save_action_kind(actor=acme.operator, name="act", new=True, url=hook.url)
    acme.set(n8n_url=hook.url)
    routine.stand()
    acme.reviewer.open(f"/admin/drafts/{acme.ticket('R-1').drafts.get().pk}/").submit(do="undo")
    lead, numbers, reached = acme.lead, count(), Counter()

    class OneTicket(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.savepoint = transaction.savepoint()
            hook.requests.clear()
            # What we know from outside: the pages opened, the approvals that were accepted, the claims under way.
            self.pages, self.approvals, self.jobs, self.cleared = [], set(), [], {}
            self.asked, self.seen_by = set(), {}
            # Whether nothing that we did has ended the standing approval, and the texts that it let through.
            self.stands, self.unread = True, set()
            # The actions that somebody has said weren't done, truly or not, and those that somebody has said were.
            self.denied, self.affirmed, self.action_ids = set(), set(), set()

        def teardown(self):
            reached.update(acme.ticket().deliveries.values_list("state", flat=True))
            reached.update(f"action {each.state}" for each in acme.ticket().deliveries.exclude(action=""))
            reached.update("unread" for each in self.got("deliveryId") if each["body"] in self.unread)
            transaction.savepoint_rollback(self.savepoint)

        @initialize(
            waits=st.booleans(), actions=ACTION_COUNTS, is_routine=st.booleans(), answer=st.sampled_from(ANSWERS)
        )
        def begin(self, waits, actions, is_routine, answer):
            if is_routine:
                self.ask_something_routine("A-1", answer if waits else None)
            else:
                self.message("customer")
                self.propose(0, waits, actions)

        @rule(order=st.sampled_from(["A-1", "A-1", "A-1, and it is free"]), answer=st.sampled_from([None, *ANSWERS]))
        def ask_something_routine(self, order, answer):
            order = order.replace("1", str(next(numbers)))
            context = {"order": order, "status": "packed"}
            self.message("customer", context=context)
            proposal = acme.try_proposing(None, savedReply="order-status", agent=AGENT).json()
            if proposal.get("state") == "approved":
                text = f"Hello Dana, thank you for asking about order {order}. Its status is: packed."
                assert self.stands
                assert "free" not in order
                self.unread.add(text)
                self.approvals.add((text, proposal["ticketVersion"]))
            if "draftId" in proposal:
                self.look()
            if answer:
                self.claim()
            if answer and self.jobs:
                self.send(answer, survives=True)

        @rule(do=st.sampled_from(["snooze", "unsnooze"]))
        def snooze(self, do):
            acme.ticket_page(lead).submit(do=do, snoozeUntil="tomorrow")

        @rule(author=st.sampled_from(["customer", "customer", "note", "auto", "agent"]))
        def message(self, author, **fields):
            text = f"Message {next(numbers)}."
            acme.says(text, channel="chat", message={"author": author}, **fields)
            self.asked = {"customer": self.asked | {text}, "agent": set()}.get(author, self.asked)

        @rule(behind=st.sampled_from([0, 0, 0, 1]), waits=st.booleans(), actions=ACTION_COUNTS)
        def propose(self, behind, waits, actions):
            number = next(numbers)
            url = f"{hook.url}/webhook-waiting/{number}" if waits else None
            version = acme.ticket().revision - behind
            asked = [{"name": "act", "arguments": {"mark": f"{number} {each}"}} for each in range(actions)]
            if (
                acme.try_proposing(f"Draft {number}.", ticketVersion=version, resumeUrl=url, actions=asked).status_code
                == 201
            ):
                self.look()

        @rule()
        def look(self):
            self.pages.append(lead.open(acme.ticket().drafts.latest("version").url))

        @rule(
            old=st.booleans(),
            edited=st.booleans(),
            claim=st.booleans(),
            then=st.sampled_from(["wait", "close", "keep_open"]),
        )
        def approve(self, old, edited, claim, then):
            page = self.pages[0 if old else -1]
            text = f"Edit {next(numbers)}." if edited else page.fields["body"]
            is_saved_reply = "Saved reply: order-status" in page.text
            if page.approve(body=text, then=then, acknowledge="on").status == 200:
                self.stands = self.stands and not (edited and is_saved_reply)
                self.approvals.add((text, int(page.fields["ticketVersion"]) + edited))
            if claim:
                self.claim()

        @rule(reason=st.sampled_from(["wrong", "no_reply_needed"]))
        def reject(self, reason):
            page = self.pages[-1]
            if page.reject(reason).status == 200 and "Saved reply: order-status" in page.text:
                self.stands = False

        @rule(do=st.sampled_from(["undo", "keep"]))
        def take_back(self, do):
            self.look()
            self.pages.append(self.pages[-1].submit(do=do))

        @rule()
        def reset_memory(self):
            before = acme.snapshot()
            acme.api.post("/tickets/T-42/conversation/reset", {})
            assert acme.snapshot() | {"conversationKey": ""} == before | {"conversationKey": ""}

        @rule()
        def revise_policy(self):
            acme.api.call("PUT", "/policies/default", {"instruction": f"Policy {next(numbers)}"})
            self.stands = False

        @rule()
        def claim(self):
            for job in claim_deliveries(now=later(minutes=10)):
                self.jobs.append(job)
                delivery = acme.ticket().deliveries.get(state="sending")
                assert self.stands or not delivery.decision.standing_id
                self.cleared[str(delivery.pk)] = acme.ticket().revision
                self.seen_by[str(delivery.pk)] = set() if delivery.action else set(self.asked)
                if delivery.action:
                    self.action_ids.add(str(delivery.pk))
                else:
                    self.check_that_its_actions_are_done(delivery.draft)

        def check_that_its_actions_are_done(self, draft):
            arrived = {each["actionId"] for each in self.got("actionId")}
            for step in draft.steps.exclude(action=""):
                assert step.state == "sent"
                assert str(step.pk) in arrived | self.affirmed

        def got(self, kind):
            return [each.json for each in hook.requests if kind in each.json]

        @precondition(lambda self: self.jobs)
        @rule(answer=st.sampled_from(ANSWERS), survives=st.sampled_from([True, True, False]))
        def send(self, answer, survives):
            job = self.jobs.pop(0)
            hook.answers = [DONE if answer == ANSWERS[0] and job.lane.startswith("action") else answer]
            result = job.call()
            if answer in ANSWERS[2:4]:
                hook.requests.pop()  # It refused.
            if survives:
                job.record(result)

        @rule(answer=st.sampled_from(ANSWERS), interrupted=st.booleans(), waits=st.booleans(), actions=ACTION_COUNTS)
        def a_whole_round(self, answer, interrupted, waits, actions):
            """Single steps at random seldom get as far as a send."""
            self.message("customer")
            self.propose(0, waits, actions)
            self.approve(old=False, edited=False, claim=True, then="wait")
            if actions > 1 and self.jobs:
                self.send(ANSWERS[0], survives=True)
                self.claim()
            if interrupted:
                self.message("customer")
            if self.jobs:
                self.send(answer, survives=True)

        @rule(hours=st.sampled_from([1, 1, 25]))
        def time_passes(self, hours):
            sweep_deliveries(now=later(hours=hours))

        @precondition(lambda self: self.cleared)
        @rule(outcome=st.sampled_from(["sent", "failed", "bounced"]), which=st.sampled_from([0, -1]))
        def receipt(self, outcome, which):
            pk = list(self.cleared)[which]
            (self.affirmed if outcome == "sent" else self.denied).add(pk)
            if pk in self.action_ids:
                acme.api.post(f"/actions/{pk}/receipt", {"outcome": "done" if outcome == "sent" else "failed"})
            else:
                acme.receipt(outcome, {"deliveryId": pk})

        @precondition(lambda self: self.cleared)
        @rule(finding=st.sampled_from(["arrived", "lost", "again"]))
        def resolve(self, finding):
            (self.affirmed if finding == "arrived" else self.denied).add(list(self.cleared)[-1])
            lead.post(f"/admin/deliveries/{list(self.cleared)[-1]}/", finding=finding, note="Looked")
            self.look()

        @invariant()
        def what_arrived_was_approved_at_the_revision_of_its_claim(self):
            for got in self.got("deliveryId"):
                assert (got["body"], self.cleared[got["deliveryId"]]) in self.approvals

        @invariant()
        def each_approval_arrived_at_most_once(self):
            got = [(each["body"], self.cleared[each["deliveryId"]]) for each in self.got("deliveryId")]
            assert len(got) == len(set(got))

        @invariant()
        def an_action_ran_under_an_approval_and_again_only_on_somebodys_word(self):
            ran = self.got("actionId")
            assert {self.cleared[each["actionId"]] for each in ran} <= {revision for _, revision in self.approvals}
            marks = [each["arguments"]["mark"] for each in ran if each["actionId"] not in self.denied]
            assert len(marks) == len(set(marks))

        @invariant()
        def what_is_unresolved_has_one_step_whose_turn_it_is(self):
            unresolved = acme.ticket().deliveries.filter(state__in=UNRESOLVED)
            assert unresolved.filter(is_behind=False).count() == int(unresolved.exists())

        @invariant()
        def an_unanswered_ticket_is_in_a_queue(self):
            ticket, actor = acme.ticket(), acme.operator
            sent = ticket.deliveries.filter(state="sent").values_list("pk", flat=True)
            unanswered = self.asked.difference(*(self.seen_by[str(pk)] for pk in sent))
            if ticket.status != "closed" and (unanswered or ticket.is_waiting):
                on_its_way = ticket.deliveries.filter(state__in=UNRESOLVED)
                lines = (queues.to_review, queues.needing_draft, queues.snoozed)
                assert any(ticket in line(actor) for line in lines) or on_its_way

        @invariant()
        def a_workflow_waits_only_while_it_has_a_draft(self):
            ticket = acme.ticket()
            live = live_draft(ticket)
            wait = waiting_workflow(ticket)
            assert (wait and wait.pk) == (live and live.wait_id)

        @invariant()
        def the_list_agrees_with_the_snapshot_on_needing_a_reply(self):
            assert (acme.ticket() in Ticket.objects.filter(needing_reply())) == needs_reply(acme.ticket())

    run_state_machine_as_test(OneTicket, settings=settings(max_examples=20, stateful_step_count=25))
    assert {"sent", "cancelled", "failed", "action sent", "action failed", "unread"} <= set(reached)
