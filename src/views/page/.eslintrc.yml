root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2019}
rules:
  # The files share one scope, which only tsc sees whole.
  no-undef: off
  no-unused-vars: [error, {vars: local}]

  # Names come from other people's binaries, and must never become markup or code.
  no-eval: error
  no-implied-eval: error
  no-new-func: error
  no-restricted-properties:
    - error
    - {property: innerHTML}
    - {property: outerHTML}
    - {property: insertAdjacentHTML}
    - {object: document, property: write}

  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 100]
  max-lines-per-function: [error, 80]
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
