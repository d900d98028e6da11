"""A shop whose agent may propose refunds and cancellations, and the webhook that does them."""

import json

from approvals.catalogue.actions import save_action_kind

DONE = (200, {"outcome": "done"}, {})
DECLINED = (200, {"outcome": "failed", "detail": "The card has expired."}, {})
TEXT = "I have refunded 49.00 EUR on ORD-55."
REFUND_SCHEMA = {
    "type": "object",
    "required": ["amount", "currency", "order"],
    "additionalProperties": False,
    "properties": {
        "amount": {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.01},
        "currency": {"enum": ["EUR", "USD"]},
        "order": {"type": "string"},
        "reason": {"type": "string"},
    },
}
CANCEL = {"name": "cancel", "arguments": {"order": "ORD-55"}}


def refund(**changes):
    return {"name": "refund", "arguments": {"amount": 49, "currency": "EUR", "order": "ORD-55"} | changes}


class Shop:
    def __init__(self, desk, server):
        self.desk = desk
        self.server = server
        self.answers = server.answers
        server.usual = DONE
        sentence = "Refund {amount} {currency} on {order}"
        self.secret = self.offer("refund", sentence=sentence, schema=json.dumps(REFUND_SCHEMA))
        self.offer("cancel", sentence="Cancel {order}")

    def offer(self, name, **values):
        return save_action_kind(actor=self.desk.operator, name=name, new=True, url=self.server.url, timeout=5, **values)

    def change(self, name="refund", **values):
        save_action_kind(actor=self.desk.operator, name=name, new=False, **values)

    def drafted(self, *actions, text=TEXT, ticket="T-42", **fields):
        self.desk.says("I paid €49 for ORD-55, and it never came.", ticket, **fields)
        return self.desk.propose(text, ticket, actions=list(actions or [refund()]))

    def approved(self, *actions, **fields):
        return self.desk.approve(self.drafted(*actions, **fields))

    @property
    def calls(self):
        return [each.json for each in self.server.requests]

    @property
    def names(self):
        return [call["name"] for call in self.calls]

    def receipt(self, outcome, call=-1, **fields):
        return self.desk.api.post(f"/actions/{self.calls[call]['actionId']}/receipt", {"outcome": outcome} | fields)

    def page_of(self, person, call=-1):
        return person.open(f"/admin/deliveries/{self.calls[call]['actionId']}/")
