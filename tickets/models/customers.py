"""A customer, and every address that they have had."""

from functools import cached_property

from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Right
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib import phones
from supportdesk.core.lib.db import one_of
from supportdesk.core.lib.links import link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import PENDING_KB, WordsField
from supportdesk.core.tenants.models import Tenant, change_history


class Customer(models.Model):
    """A person. The id, email and phone here are their main ones, and `addresses` has all that they ever had."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    external_id = personal(models.CharField(_("customer id"), max_length=200, blank=True), exported="id")
    email = personal(models.CharField(_("email"), max_length=254, blank=True))
    phone = personal(models.CharField(_("phone"), max_length=phones.MAX_PHONE, blank=True))
    name = personal(models.CharField(_("name"), max_length=200, blank=True))
    legal_hold = models.BooleanField(_("legal hold"), default=False)
    erased_at = models.DateTimeField(null=True)
    words = personal(WordsField(of="name", default=""), exported=False)
    # A merged record stays, empty, so that a restore which brings it back can repeat the erasure of the whole person.
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="+")
    # It may be two people, joined by a shared or meaningless address. A lead splits it, or says that it is one.
    maybe_joined = models.BooleanField(default=False, db_default=False)
    # Their messages are kept aside as spam.
    is_blocked = models.BooleanField(_("blocked"), default=False, db_default=False)

    history = change_history(without=["erased_at", "words", "merged_into", "maybe_joined"])

    class Meta:
        verbose_name = _("customer")
        indexes = [
            GinIndex(fields=["words"], gin_pending_list_limit=PENDING_KB, name="customer_words"),
            models.Index(fields=["tenant"], condition=Q(legal_hold=True), name="customer_on_hold"),
            models.Index(fields=["merged_into"], condition=Q(merged_into__isnull=False), name="customer_merged"),
            models.Index(fields=["tenant"], condition=Q(maybe_joined=True), name="customer_maybe_joined"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "external_id"], condition=~Q(external_id=""), name="one_customer_per_id"
            ),
            models.UniqueConstraint(fields=["tenant", "id"], name="customer_in_tenant"),
        ]

    def __str__(self) -> str:
        if self.erased_at:
            return str(_("(erased)"))
        return self.name or self.email or self.phone or self.external_id or str(_("(no name or address)"))

    def get_absolute_url(self) -> str:
        return link_to("tickets_customer_change", self.pk)

    @cached_property
    def address_keys(self) -> set[str]:
        return set(self.addresses.exclude(standing=Standing.DISOWNED).values_list("key", flat=True))


class Kind(models.TextChoices):
    """The kinds of address, strongest first. Each is also the name of a field of Customer."""

    ID = "external_id", _("Id")
    EMAIL = "email", _("Email")
    PHONE = "phone", _("Phone")


class Standing(models.IntegerChoices):
    IN_USE = 0, _("In use")
    REPLACED = 1, _("Replaced")
    # A team's token gave it for a customer whom other teams serve too. It is in their record, but matches no ticket.
    UNCONFIRMED = 2, _("Given by one team")
    DISOWNED = 3, _("Never theirs")


class Address(models.Model):
    """An id, email or phone that a customer has had. Several customers may share an email or a phone."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    customer = models.ForeignKey(Customer, models.PROTECT, db_index=False, related_name="addresses")
    kind = personal(models.CharField(max_length=12, choices=Kind))
    value = personal(models.CharField(max_length=254))
    # The same for every spelling of the address. See `tickets.identity.key_of`.
    key = personal(models.TextField(), exported=False)
    standing = models.SmallIntegerField(choices=Standing, default=Standing.IN_USE)

    class Meta:
        verbose_name = _("address")
        indexes = [
            models.Index(fields=["tenant", "key"], name="address_by_key"),
            models.Index("tenant", Right("key", phones.ENDING), condition=Q(kind="phone"), name="address_by_ending"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["customer", "key"], name="one_address_per_key"),
            one_of("kind", Kind, name="address_kind"),
        ]

    def __str__(self) -> str:
        return self.value

    @property
    def is_disowned(self) -> bool:
        return self.standing == Standing.DISOWNED
