"""Helpers that create accounts through the sign-up form."""

PASSWORD = "seven quiet rivers"


def build_signup_form(name, password=PASSWORD):
    """Return the fields of the sign-up form for the username `name`."""
    return {"username": name, "password1": password, "password2": password}
