"""A saved reply that an agent proposes, and the standing approval that it can earn."""

from itertools import count

from approvals.saved.models import IN_A_ROW, Pairing

TEXT = "Hello {customer.firstName}, thank you for asking about order {context.order}. Its status is: {context.status}."
AGENT = {"name": "drafter", "version": "1"}
TYPES = {"kind_0": "given_name", "kind_1": "reference", "kind_2": "choice", "given_2": "packed\r\nin transit"}


class Routine:
    """Customers who ask where their order is."""

    def __init__(self, desk):
        self.desk = desk
        self.numbers = count(1)
        self.save()

    def save(self, body=TEXT, name="order-status", title="Where is my order", **fields):
        answer = self.desk.api.call("PUT", f"/saved-replies/{name}", {"title": title, "body": body} | fields)
        assert answer.status_code == 200, answer.content
        return answer.json()

    def call(self, **fields):
        number = next(self.numbers)
        return {
            "ticketId": f"R-{number}",
            "subject": "My order",
            "customer": {"email": f"dana{number}@example.com", "name": "Dana Reyes"},
            "message": {"id": "1", "body": "Hello, could you tell me where my order is?"},
            "context": {"order": f"A-{1000 + number}", "status": "in transit"},
            "savedReply": "order-status",
            "agent": AGENT,
        } | fields

    def ask(self, api=None, **fields):
        answer = (api or self.desk.api).post("/reviews", self.call(**fields))
        assert answer.status_code == 201, answer.content
        return answer.json()

    @property
    def pairing(self):
        return Pairing.objects.filter(tenant=self.desk.tenant).order_by("pk").first()

    def page(self, person=None):
        return (person or self.desk.lead).open(self.pairing.get_absolute_url())

    def earn(self):
        """All but the last of the approvals in a row are taken as given."""
        proposal = self.ask()
        Pairing.objects.filter(pk=self.pairing.pk).update(in_a_row=IN_A_ROW - 1)
        self.desk.approve(proposal)

    def stand(self, **fields):
        self.desk.set(standing_approvals=True)
        self.earn()
        page = self.page().save(**TYPES | fields)
        assert "Approved in advance" in page.text, page.text
