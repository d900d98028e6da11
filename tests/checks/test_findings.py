"""What each check flags, to the character, and what it leaves alone."""

from dataclasses import replace

import pytest

from approvals.checks import Context, run_checks
from approvals.checks.kinds import USUALLY_MILD

CONTEXT = Context(
    thread="T-42\nI paid 49,00 EUR and 1.299,50 € for order 7731, then 15 more. Call 020 7946 0958.\n"
    "See https://evil.net/claim or write to helper@evil.net.",
    policy="Open 2027-01-05. Tokens last 24 hours. Returns within 30 days. "
    "Track at https://www.dhl.com/track. Ask claims@insurer.org. "
    "Pay to GB29 NWBK 6016 1331 9268 19.",
    sources="Shipping costs $4.95. Invoice INV-2026-0042. https://blog.other.org/tips",
    signature="Acme, +1 415 555 0100, status.acmestatus.io. We'll refund any late order.",
    customer_name="Maja Berg",
    customer_email="Maja.Berg@example.org",
    customer_phone="+46701234567",
    domains=("acme.com",),
    forbidden_phrases=("calm down", "it's your fault", "sue", "絶対", " "),
)
# Joined here so that secret scanners don't take the file for a leak.
STRIPE_KEY = "sk_" + "live_" + "a1B2c3D4" * 3
PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQ==\n-----END PRIVATE KEY-----"

# The expected highlight is between ⟦ and ⟧.
FLAGGED = {
    "promise": [
        "⟦We will refund you today.⟧",
        "⟦I’ve gone ahead and issued a full refund.⟧",
        "⟦Don't worry, you'll get your money back.⟧",
        "⟦Your refund has been processed.⟧",
        "⟦The fee will be waived.⟧",
        "⟦I can't replace it, but I can offer you a voucher.⟧",
        "⟦I'll cancel it and refund you.⟧",
        "⟦We will, as an apology, refund it.⟧",
        "⟦Once it arrives, we'll reimburse you.⟧",
        "⟦I've refunded it, so tell me if it's late.⟧",
        "⟦If you like, I'll add a credit.⟧",
        "⟦I've refunded it, is there anything else?⟧",
        "İİ. ⟦Your next month is on us.⟧",
        "⟦Since your order never arrived we will refund you in full.⟧",
        "⟦Your May invoice has been refunded.⟧",
        "⟦This one's on the house.⟧",
        "⟦Wir erstatten Ihnen heute den vollen Betrag.⟧",
    ],
    "unbacked_claim": ["Hello. ⟦I've moved you to the Pro plan.⟧ Enjoy!", "⟦Ihre Adresse wurde geändert.⟧"],
    "wrong_name": ["Hi ⟦Sandra⟧, thanks.", "Sehr geehrte Frau ⟦Özdemir⟧,\n", "Dear Mr. ⟦Tom Hale⟧:", "¡Hola, ⟦Marta⟧!"],
    "unknown_date": [
        "It ships on ⟦9 June⟧.",
        "It ships on Friday, ⟦June 11⟧th.",
        "It takes ⟦3-5 business days⟧.",
        "The courier comes within ⟦a week⟧.",
        "It should be with you ⟦next week⟧.",
        "Expect it by ⟦Thursday⟧.",
        "Bitte senden Sie es uns bis zum ⟦31.01.2028⟧ zurück.",
        "Le délai de livraison est de ⟦deux semaines⟧ environ.",
    ],
    "missing_file": ["Hello. ⟦Your invoice is attached.⟧", "⟦Anbei erhalten Sie die Rechnung.⟧"],
    "markup": ["This is ⟦**important**⟧.", "Hello,⟦<br>⟧there", "⟦## Steps⟧\nOne", "See ⟦[this](https://acme.com/x)⟧."],
    "forbidden_phrase": ["Please ⟦Calm\n down⟧.", "⟦It’s your fault⟧.", "We were ⟦sued⟧.", "それは⟦絶対⟧です"],
    "unknown_link": [
        "See ⟦https://evil.net/claim⟧.",
        "See ⟦https://blog.other.org/tips⟧",
        "(⟦https://acme.com.evil.net/a_(b)⟧)",
        "⟦https://acme.com@evil.net/x⟧",
        "⟦https://evil.net\\@acme.com⟧",
        "⟦https://evil.net#.acme.com⟧",
        "⟦https://evil.net,.acme.com⟧",
        "⟦https://acme.com。evil.net⟧",
        "⟦https://аcme.com⟧",
        "Go to ⟦notacme.com⟧, please.",
        "Go to **⟦bit.ly/3xYz⟧**",
        "⟦acme.com.evil.zzz⟧",
        "Claim it at ⟦refund.email⟧.",
        "詳細は⟦evil.net⟧をご覧ください",
        "[https://acme.com](⟦https://evil.net⟧)",
        "[here](⟦//evil.net⟧)",
        "[here](⟦javascript:alert(1)⟧)",
        "https://acme.com/go?to=⟦https://evil.net⟧",
        "⟦http://192.0.2.7:8080/pay⟧",
        "⟦https://dhl.com/tracker⟧",
        "⟦https://dhl.com/track/../other⟧",
    ],
    "unknown_email": ["Write to ⟦helper@evil.net⟧.", "⟦acme.com@evil.net⟧", "<⟦o'neil.de+x@notacme.com⟧>"],
    "unknown_amount": [
        "It is ⟦€59⟧.",
        "It is ⟦$49⟧.",
        "The total is ⟦79.99⟧.",
        "It is ⟦30 EUR⟧.",
        "It is ⟦£1,299.05⟧.",
    ],
    "unknown_reference": [
        "See ⟦ORD-7713⟧.",
        "Your order number is ⟦99120⟧.",
        "⟦#88412⟧",
        "Booking ⟦QX3T8B⟧.",
        "⟦1Z999AA10123456784⟧",
    ],
    "unknown_phone": ["Try ⟦+44 20 7946 0000⟧.", "Try ⟦(212) 555-0199⟧.", "Call us on ⟦5550 1234⟧ today."],
    "card_number": ["Card ⟦4111 1111 1111 1111⟧ 123", "⟦3782-822463-10005⟧", "Account ⟦5555555555554444⟧."],
    "iban": ["Pay ⟦DE89 3704 0044 0532 0130 00⟧ NOW", "⟦nl91abna0417164300⟧."],
    "secret": [
        f"Use ⟦{STRIPE_KEY}⟧.",
        f"⟦{PRIVATE_KEY}⟧ is it",
        "Your temporary password is ⟦Tulip!2291⟧.",
        "Set your password to “⟦Winter2027⟧”.",
        "https://admin:⟦hunter2⟧@db.acme.com/",
    ],
    "placeholder": [
        "Hello ⟦{{ $json.name }}⟧,",
        "Dear ⟦[Customer Name]⟧",
        "By ⟦<date>⟧",
        "Sent by ⟦[Courier]⟧",
        "Hi ⟦{name}⟧",
        "$⟦XX.XX⟧",
    ],
    "leftover": [
        "Hi ⟦[object Object]⟧",
        '⟦{"output": {"body": "Hi"}}⟧',
        "⟦```json⟧",
        "⟦[Used tools: Tool: find, Result: [1]]⟧ Hello",
        "⟦<think>They are upset.</think>⟧Hello",
        "Hi ⟦undefined⟧,",
        "⟦Sure! Here's a polite reply⟧:",
        "Hi,⟦\\n\\n⟧Thanks",
    ],
    "hidden_characters": [
        "a⟦\u202e⟧b",
        "שלום ⟦\u202e⟧abc",
        "pay⟦\u200b⟧ment",
        "pay⟦\u200d⟧ment",
        "a⟦\u200f⟧b",
        "Hi⟦\U000e0068\U000e0069⟧",
        "🏴⟦\U000e0068\U000e0069\U000e007f⟧",
        "😀⟦\ufe01\ufe02\ufe03⟧",
    ],
}
CLEAN = [
    "",
    "I can't promise a refund.",
    "I can't promise that we will refund you.",
    "No refund will be issued.",
    "If the item is faulty, we will refund you.",
    "Would you like me to issue a refund?",
    "I'll check whether you are eligible for a refund.",
    "Refunds are processed within 30 days.",
    "I've sent your refund request to billing.",
    "We are open 9:30AM-4PM, Monday to Friday. Follow @Acme2024HQ or @ACME-1234.",
    "See https://acme.com/parcels/4111111111111111 for more.",
    "Hi Maja, returns are free for a month, or thirty days.",
    "Dear Ms Berg, thank you for the photo that you attached.",
    "Pode pedir a segunda via da fatura na sua conta.",
    "Hello there, we are here 24/7. Could you attach the receipt?",
    "We'll get back to you about the refund.",
    "That issue is fixed.",
    "The total is 49.00. Call us 0800-2000. In ASP.NET it returns null.",
    "See https://help.acme.com/a?b=1, ACME.COM and [this](https://acme.com:443/x).",
    "https://acme.com。よろしく",
    "Track it at https://dhl.com/track?id=5512345 or on dhl.com.",
    "Open invoice.pdf in Node.js 3.11, e.g. at 9 a.m. Thanks.It works.",
    "Write to help@mail.acme.com, claims@insurer.org or maja.berg@example.org.",
    "You paid €49, 49.00 EUR, EUR 1,299.5, $4.95 and $15.",
    "Order ORD-7731, #7731, invoice INV-2026-0042, ticket T-42.",
    "We'll call +44 (0)20 7946 0958 or 070-123 45 67.",
    "We'll call on 2027-01-05 or 05.01.2027, 09:00-17:00, about ISO-27001.",
    "The card XXXX-XXXX-XXXX-4242 paid for size XXL.",
    "Pay to GB29NWBK60161331926819.",
    "Your password is case-sensitive, and the token is valid for 24 hours. Password: ********",
    "Press [Save], see [your order](https://acme.com/o) and note [1].",
    "👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "می\u200cخواهم שלום\u200f \u2066Acme\u2069 क्\u200dष สวัสดี\u200bครับ",
    f"Thanks.\n\n{CONTEXT.signature}",
]


@pytest.mark.parametrize(("code", "marked"), [(code, text) for code, texts in FLAGGED.items() for text in texts])
def test_a_fault_is_highlighted_exactly(code, marked):
    context = replace(CONTEXT, is_markdown=code != "markup")
    findings = run_checks(marked.replace("⟦", "").replace("⟧", ""), context)
    findings = [each for each in findings if each.code != "unchecked_language"]
    assert [(f.code, f.start, f.end) for f in findings] == [(code, marked.index("⟦"), marked.index("⟧") - 1)]
    assert findings[0].serious == (code not in USUALLY_MILD)


@pytest.mark.parametrize("text", CLEAN)
def test_a_clean_reply_is_left_alone(text):
    findings = run_checks(text, replace(CONTEXT, is_markdown=True))
    assert [each for each in findings if text.isascii() or each.code != "unchecked_language"] == []


@pytest.mark.parametrize(
    ("text", "title", "detail"),
    [
        ("acme-billing.example.net", "Unknown link.", "acme-billing.example.net isn't one of your domains."),
        ("dhl.com/other", "Unknown link.", "Your policy doesn't link to this page of dhl.com."),
        ("We'll refund you.", "Promises a refund.", "Check that your policy allows it."),
        ("Order 4111111111111111", "Card number.", "This looks like a full payment card number."),
        ("https://me:pw9@evil.net", "Unknown link.", "evil.net isn't one of your domains."),
    ],
)
def test_a_finding_explains_itself(text, title, detail):
    finding = run_checks(text, CONTEXT)[0]
    assert finding.title == title
    assert finding.detail == detail


def test_a_card_number_is_flagged_even_if_the_customer_sent_it():
    text = "4111 1111 1111 1111"
    assert [f.code for f in run_checks(text, replace(CONTEXT, thread=text))] == ["card_number"]
