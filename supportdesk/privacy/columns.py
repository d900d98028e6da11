"""The text and JSON columns that aren't marked `personal`. A test fails on one that is neither marked nor here."""

# Other apps' models, whose fields we can't mark, and a column that is never emptied.
PERSONAL = {
    # Erasure deletes the row.
    "tickets.File": "data",
    # Never written: our pages don't use the admin's own log.
    "admin.LogEntry": "object_id object_repr change_message",
    # Holds typed text only from a login to the page that follows it.
    "sessions.Session": "session_data",
}

_REMOTE = "name origin"
_SECRETS = "encrypted_url encrypted_signing_secret encrypted_old_signing_secret encrypted_header_token"
_HISTORY = "history_change_reason history_type"
_ACTION = "sentence schema approver limit_argument"
_CHECKS = "domains phones check_severities forbidden_phrases"
_TENANT = f"slug name n8n_url second_reviewer own_addresses time_zone business_hours holidays {_CHECKS}"

# These libraries' tables hold staff logins, permissions, and jobs that name rows by id. They are classed whole,
# because a library may add a column in any release.
NOT_PERSONAL_APPS = {"account", "auth", "contenttypes", "mfa", "procrastinate", "socialaccount"}

# Codes, digests, settings, and the names of staff.
NOT_PERSONAL = {
    "audit.AuditEvent": "event actor_kind actor_name target_type target_id data follows signature",
    "audit.Seal": "digest",
    "tenants.User": "password email name",
    "tenants.Tenant": _TENANT,
    "tenants.HistoricalTenant": f"{_TENANT} {_HISTORY}",
    "tenants.Team": "name",
    "tenants.Membership": "role",
    "tenants.HistoricalMembership": f"role {_HISTORY}",
    "tenants.Invitation": "email role fingerprint",
    "tenants.Token": "name prefix fingerprint scopes",
    "tenants.HistoricalToken": f"name prefix scopes {_HISTORY}",
    "webhooks.Endpoint": f"{_REMOTE} {_SECRETS} kinds",
    "webhooks.HistoricalEndpoint": f"{_REMOTE} kinds {_HISTORY}",
    "webhooks.OutgoingEvent": "kind state",
    "tickets.HistoricalCustomer": _HISTORY,
    "tickets.Ticket": "channel status attention",
    "tickets.HistoricalTicket": f"channel status {_HISTORY}",
    "tickets.Message": "author",
    "tickets.Policy": "topic label instruction author",
    "tickets.Tombstone": "mark",
    "approvals.Draft": "state channel digest format follows_up origin returned_for author "
    "agent_name agent_version runtime model execution_id",
    "approvals.Wait": "address encrypted_url url_mark execution_mark carries state outcome",
    "approvals.Decision": "verdict reviewer_email reviewer_role digest reason then",
    "delivery.Channel": f"{_REMOTE} {_SECRETS} from_address signature carries encrypted_oauth former_names trouble",
    "delivery.HistoricalChannel": f"{_REMOTE} from_address signature carries {_HISTORY}",
    "mail.Inbox": f"{_REMOTE} encrypted_url encrypted_oauth channel trouble",
    "mail.HistoricalInbox": f"{_REMOTE} channel {_HISTORY}",
    "delivery.Delivery": "channel action action_key state waiting_for stopped_for route",
    "delivery.ActionKind": f"{_REMOTE} {_SECRETS} {_ACTION} trouble",
    "delivery.HistoricalActionKind": f"{_REMOTE} {_ACTION} {_HISTORY}",
    "delivery.Attempt": "source outcome by",
    "conversations.Conversation": "channel",
    "conversations.Source": f"{_REMOTE} encrypted_url kind table metadata_key salt error traits",
    "conversations.HistoricalSource": f"{_REMOTE} kind table metadata_key {_HISTORY}",
    "conversations.Session": "attached",
    "n8n.RefusedCall": "method route code faults",
    "conversations.Turn": "role",
    "conversations.Fact": "author corrected_by embedded_by",
    "saved.SavedReply": "name title body language author",
    "saved.Pairing": "agent_name agent_version",
    "saved.StandingApproval": "lead_role text_digest blanks ended_for",
    "reports.Tally": "agent_name agent_version runtime model policy checks tag",
    "reports.ReviewerTally": "reviewer",
    "reports.Score": "checks",
    "reports.Price": "model",
    "reports.HistoricalPrice": f"model {_HISTORY}",
    "privacy.Erasure": "mark merged_marks requested_by state counts sources",
    "sessions.Session": "session_key",
    "ops.KeyInUse": "mark",
    "tenants.CacheEntry": "cache_key value",
}
