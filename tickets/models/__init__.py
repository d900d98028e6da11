from tickets.models.customers import Address, Customer, Kind, Standing
from tickets.models.messages import Author, File, Message
from tickets.models.policies import Policy
from tickets.models.tickets import (
    CAME_BACK,
    MAX_REJECTIONS,
    UNDELIVERED,
    Attention,
    Priority,
    Status,
    Ticket,
    Tombstone,
    new_salt,
)

__all__ = [
    "CAME_BACK",
    "MAX_REJECTIONS",
    "UNDELIVERED",
    "Address",
    "Attention",
    "Author",
    "Customer",
    "File",
    "Kind",
    "Message",
    "Policy",
    "Priority",
    "Standing",
    "Status",
    "Ticket",
    "Tombstone",
    "new_salt",
]
