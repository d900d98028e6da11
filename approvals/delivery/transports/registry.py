"""The transports, by the schemes of their URLs."""

import logging
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from approvals.delivery.models import Channel
from approvals.delivery.transports.base import NoAnswer, Refused, Reply, Result, Transport, Unreachable

TRANSPORTS: dict[str, Transport] = {}


def register(transport: type[Transport]) -> type[Transport]:
    """A class decorator."""
    for scheme in transport.schemes:
        if scheme in TRANSPORTS:
            raise ImproperlyConfigured(f"Two transports claim {scheme}:// URLs.")
        TRANSPORTS[scheme] = transport()
    return transport


class _NotInstalled(Transport):
    """Stands in for the transport of an app that has been removed."""

    REASON = "No installed app sends through this kind of URL. Check SUPPORTDESK_APPS."

    def send(self, channel: Channel, reply: Reply) -> Result:
        return Refused(self.REASON, permanent=False)

    def probe(self, channel: Channel) -> str:
        raise Unreachable(self.REASON)


def transport_of(channel: Channel) -> Transport:
    return TRANSPORTS.get(urlsplit(channel.origin).scheme) or _NotInstalled()


def transport_expected_for(name: str) -> Transport:
    """For a channel that isn't set up yet: mail if it is called `email`, and else a webhook."""
    return TRANSPORTS["smtp" if name == Channel.DEFAULT else "https"]


def send(channel: Channel, reply: Reply, *, is_test: bool = False) -> Result:
    """One attempt. A transport that breaks may have sent the reply first, so nobody knows."""
    try:
        transport = transport_of(channel)
        return transport.send_test(channel, reply) if is_test else transport.send(channel, reply)
    except Exception as error:
        logging.getLogger(__name__).exception("A transport failed.")
        return NoAnswer(f"The transport failed with {type(error).__name__}.")
