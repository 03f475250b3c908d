# Who may do what, with aclEnable=true. docs/security.md explains it. Keep this file from other users:
#   chown root:duemq plain_acl.yml && chmod 640 plain_acl.yml
# A secretKey is left empty here, so that no broker runs with a known one. `openssl rand -hex 16` makes one.

accounts:
  - accessKey: operator
    secretKey:
    admin: true

  - accessKey: shop-service
    secretKey:
    defaultTopicPerm: DENY
    defaultGroupPerm: DENY
    topicPerms:
      - orders=PUB|SUB
    groupPerms:
      - order-closers=SUB
