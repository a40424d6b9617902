"""Every route, with the lowest role that may use it."""

from django.urls import URLResolver, get_resolver

# Routes by minimum access level. "a/b" means that GET requires a and other methods b.
ROUTES_BY_MIN_LEVEL = {
    "anyone": "home sign-in sign-out link join language health api:schema api:docs",
    "outsider": "projects password tokens revoke-token api:tokens api:token",
    "outsider/site admin": "api:projects",
    "worker": """onboarding practice test test-result guidelines guidelines-version read-guidelines
        api:onboarding api:practice api:test api:answer-test api:finish-test
        api:guidelines-versions api:guidelines-version api:read-guidelines
        my-work api:my-work screening api:screening api:answer-screening api:undo-screening
        leave project work api:assignments api:answer api:skip api:unskip api:neighbours
        api:answers""",
    "worker/admin": "api:guidelines api:project api:labels api:relation-types",
    "manager": """diffs rule rulings apply-ruling withdraw-ruling undo-ruling consistency
        concordance fixes undo-fix api:diffs api:ruling-preview api:rulings api:ruling
        api:apply-ruling api:undo-ruling api:consistency api:occurrences api:fixes api:undo-fix
        audit api:audit api:fix-suspect api:keep-suspect api:undo-suspect
        grant-attempt qualify-worker api:worker-onboarding api:grant-attempt
        api:qualify-worker purification recall recall-all api:recall api:recall-all
        workers worker pause-worker resume-worker pay agreement api:workers api:worker
        api:pause-worker api:resume-worker api:pay api:agreement
        relations models model api:models api:model api:learning-curve api:edits
        groups jobs job-progress batches batch sentences api:status api:jobs api:job
        api:batches api:batch api:approve-batch api:reopen-batch api:sentences api:sentence
        api:history api:sentence-neighbours api:approve api:reopen api:send-back api:exclude
        api:restore api:check api:make-gold api:retire-gold api:batch-standing
        api:dismiss api:send-back-batch api:make-batch-gold""",
    "manager/admin": "api:learning api:relations api:purification api:groups",
    "admin": """edit-guidelines api:preview-guidelines api:exercises api:test-from-gold
        switch-purification
        add-relation-type relation-type api:relation-type api:merge-relation-types
        configure-relations relate train-relations api:relate api:train-relations
        api:suggest-relations
        configure-learning train train-quick resume-training use-model stop-using-model
        download-model api:train api:resume-training api:use-model api:stop-using-model
        api:download-model
        joining switch-join-link replace-join-link add-groups change-group delete-group
        move-workers spread-workers api:group api:move-workers api:spread-workers api:join-links
        api:join-link api:replace-join-link api:visits
        settings target delete-project labels label members change-role remove-member
        reset-password api:reset-password
        revoke-invitation load pretag export cancel-job download api:settings api:label
        api:members api:member api:invitations api:invitation api:load api:pretag api:export
        api:cancel-job api:download preview skipped api:previews api:preview api:start-previewed
        api:skipped api:releases api:download-release""",
    "site admin": "new-project",
}
MIN_LEVEL_BY_ROUTE = {
    route: level
    for level, route_names in ROUTES_BY_MIN_LEVEL.items()
    for route in route_names.split()
}


def iter_routes(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            namespace = f"{pattern.namespace}:" if pattern.namespace else prefix
            yield from iter_routes(pattern.url_patterns, namespace)
        else:
            yield prefix + pattern.name, list(pattern.pattern.converters)


ROUTES = dict(iter_routes(get_resolver().url_patterns))
