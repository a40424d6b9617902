"""Users, members, groups and the links that admit them."""
