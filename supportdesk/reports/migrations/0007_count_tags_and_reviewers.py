from django.db import migrations

# No earlier proposal was approved in advance.
ADD_MEASURE = """
    UPDATE reports_score SET "values" = "values" || 0::bigint;
    UPDATE reports_tally SET sums = sums || 0::bigint;
"""
COUNT_TAGS = """
    WITH by_measure AS (
        SELECT tally_id, tag, place, sum(value)::bigint AS total
        FROM reports_score JOIN tickets_ticket AS ticket ON ticket.id = ticket_id AND tags <> '{}',
            unnest(tags) AS tag, unnest("values") WITH ORDINALITY AS measure (value, place)
        GROUP BY tally_id, tag, place
    ), by_tag AS (
        SELECT tally_id, tag, array_agg(total ORDER BY place) AS sums FROM by_measure GROUP BY tally_id, tag
    ), by_check AS (
        SELECT tally_id, tag, jsonb_object_agg(code, sums) AS checks FROM (
            SELECT tally_id, tag, code,
                jsonb_build_array(sum("values"[1]), sum("values"[2]), sum("values"[3]), sum("values"[4])) AS sums
            FROM reports_score JOIN tickets_ticket AS ticket ON ticket.id = ticket_id AND tags <> '{}',
                unnest(tags) AS tag, unnest(checks) AS code
            GROUP BY tally_id, tag, code
        ) AS by_code GROUP BY tally_id, tag
    )
    INSERT INTO reports_tally
        (tenant_id, day, team_id, agent_name, agent_version, runtime, model, policy, tag, sums, checks)
    SELECT tenant_id, day, team_id, agent_name, agent_version, runtime, model, policy, by_tag.tag, by_tag.sums,
        coalesce(by_check.checks, '{}')
    FROM by_tag LEFT JOIN by_check USING (tally_id, tag) JOIN reports_tally ON id = tally_id;

    UPDATE reports_score SET tag_tally_ids = ARRAY(
        SELECT its.id FROM reports_tally AS its
        WHERE its.tag <> '' AND its.tag = ANY(tags) AND its.team_id IS NOT DISTINCT FROM main.team_id
        AND (its.tenant_id, its.day, its.agent_name, its.agent_version, its.runtime, its.model, its.policy)
            = (main.tenant_id, main.day, main.agent_name, main.agent_version, main.runtime, main.model, main.policy)
    )
    FROM tickets_ticket AS ticket, reports_tally AS main
    WHERE ticket.id = ticket_id AND tags <> '{}' AND main.id = tally_id;
"""
# The decisions whose seals have been taken in. The worker counts the later ones.
COUNT_REVIEWERS = """
    INSERT INTO reports_reviewertally (tenant_id, day, team_id, reviewer, unedited, edited, rejected, timed, seconds)
    SELECT tenant_id, day, team_id, actor_name,
        count(*) FILTER (WHERE is_approval AND NOT is_their_text),
        count(*) FILTER (WHERE is_approval AND is_their_text),
        count(*) FILTER (WHERE NOT is_approval), 0, 0
    FROM (
        SELECT it.tenant_id, (at AT TIME ZONE 'UTC')::date AS day, team_id, actor_name,
            event = 'draft.approved' AS is_approval,
            origin IN ('edited', 'written') AND author = actor_name AS is_their_text
        FROM audit_auditevent AS it
        JOIN reports_scored AS scored ON scored.tenant_id = it.tenant_id AND it.seal <= scored.seal
        JOIN approvals_draft AS draft ON draft.id::text = target_id
        JOIN tickets_ticket AS ticket ON ticket.id = draft.ticket_id
        WHERE event IN ('draft.approved', 'draft.rejected')
    ) AS decided GROUP BY tenant_id, day, team_id, actor_name;
"""


class Migration(migrations.Migration):
    dependencies = [("reports", "0006_tags_and_reviewers"), ("tickets", "0009_snooze_duplicates_and_spam")]

    operations = [migrations.RunSQL([ADD_MEASURE, COUNT_TAGS, COUNT_REVIEWERS])]
