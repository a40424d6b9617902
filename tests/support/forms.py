from tests.support.factories import make_client


def submit_form(member_or_user, path, /, **fields):
    """Post `fields` to `path` as a multipart form, and follow redirects."""
    return make_client(member_or_user).post(path, fields, format="multipart", follow=True)
