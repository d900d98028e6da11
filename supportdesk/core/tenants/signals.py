from django.dispatch import Signal

# Sent with a `tenant_id`, in the transaction that changes something which approvals rest on: a policy, a member's
# rights, or a rule for who may approve. The apps that make those changes know nothing of approvals.
approvals_may_have_lapsed = Signal()

# Sent with the `actor` and a `user_id`, in the transaction that ends a membership.
member_removed = Signal()
