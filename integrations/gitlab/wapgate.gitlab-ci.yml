# Audits the Iceberg branch that a merge request's pipeline wrote. Include this
# file, and set WAPGATE_IMAGE to an image that has wapgate on its PATH.
wapgate-audit:
  stage: test
  image: $WAPGATE_IMAGE
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    LAKE_BRANCH: mr/$CI_MERGE_REQUEST_IID
    WAPGATE_CACHE: $CI_PROJECT_DIR/.wapgate-cache
    CLICOLOR_FORCE: "1"
  cache:
    key: wapgate
    paths: [.wapgate-cache]
    when: always
  script:
    - wapgate eval --output junit=wapgate.xml --output markdown=wapgate.md --output json=wapgate.json -- "$LAKE_BRANCH"
  artifacts:
    when: always
    expose_as: wapgate report
    paths: [wapgate.md, wapgate.json]
    reports:
      junit: wapgate.xml
