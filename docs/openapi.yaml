openapi: 3.0.3
info:
  title: eventpiped
  version: "1"
  description: >-
    The API that `http.api` turns on. A refusal is plain text that names the cause. Any route with a token may also give
    401 (no token, or a wrong one), 403 (another site's page), 429 (too many requests at once) and 503 (the token's file
    cannot be read).
security: [{token: []}]
paths:
  /:
    get:
      summary: The page, which asks for the token
      security: []
      responses: {"200": {description: The page, content: {text/html: {}}}}
  /metrics:
    get:
      summary: Metrics for Prometheus
      security: []
      responses: {"200": {description: The metrics, content: {text/plain: {}}}}
  /healthz:
    get:
      summary: Whether the daemon answers
      security: []
      responses: {"200": {description: It does, content: {text/plain: {}}}, "503": {description: It is stuck}}
  /readyz:
    get:
      summary: Whether its policies are in force
      security: []
      responses: {"200": {description: They are, content: {text/plain: {}}}, "503": {description: They are not}}
  /v1/status:
    get:
      summary: As `status --json`
      responses:
        "200":
          description: Recordings, sinks, triggers and findings
          content: {application/json: {schema: {type: object, required: [config, processes, recordings, sinks, triggers, findings]}}}
  /v1/processes:
    get:
      summary: As `top --json`
      responses:
        "200":
          description: The processes, with their figures and findings
          content: {application/json: {schema: {type: object, required: [processes]}}}
  /v1/policies:
    get:
      summary: The names that the policy file declares
      responses:
        "200":
          description: Two lists of names
          content: {application/json: {schema: {type: object, required: [policies, triggers]}}}
  /v1/stacks:
    get:
      summary: As `stacks`
      parameters:
        - &instance {name: instance, in: query, description: The start of a process's instance, schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [json, text], default: json}}
      responses:
        "200":
          description: Every managed thread now
          content: {application/json: {schema: {type: object, required: [threads, deadlocks]}}, text/plain: {}}
        "400": {description: "A bad parameter, or the choice fits several processes"}
        "409": {description: The stacks could not be taken}
  /v1/report:
    get:
      summary: As `report`
      parameters:
        - *instance
        - &since {name: since, in: query, description: As --since, schema: {type: string}, example: -10m}
        - &until {name: until, in: query, description: As --until, schema: {type: string}, example: -0s}
        - {name: format, in: query, schema: {type: string, enum: [json, text, html], default: json}}
      responses:
        "200":
          description: The report
          content: {application/json: {schema: {type: object, required: [processes]}}, text/plain: {}, text/html: {}}
        "400": {description: A bad parameter}
        "409": {description: Nothing was recorded of that process or time}
  /v1/export:
    get:
      summary: As `export`
      parameters: [*since, *until]
      responses:
        "200": {description: The daemon's files and rings, content: {application/x-tar: {}}}
        "400": {description: A bad parameter}
        "409": {description: Nothing was recorded of that time}
  /debug/pprof/profile:
    get:
      summary: The CPU samples that the policies record in the next seconds
      security: [{token: []}, {password: []}]
      parameters:
        - *instance
        - {name: seconds, in: query, schema: {type: integer, minimum: 1, maximum: 300, default: 30}, example: 2}
      responses:
        "200": {description: A profile for pprof, content: {application/octet-stream: {}}}
        "400": {description: A bad parameter}
        "409": {description: There are no samples}
  /v1/policies/{name}/start:
    post:
      summary: As `start`
      parameters: [&name {name: name, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The processes on which it runs
          content: {application/json: {schema: {type: object, required: [started]}}}
        "404": {description: The policy file has no such policy}
        "409": {description: It could not be started}
  /v1/triggers/{name}/fire:
    post:
      summary: As `fire`
      parameters: [*name]
      responses:
        "200":
          description: The files that it dumped
          content: {application/json: {schema: {type: object, required: [files]}}}
        "404": {description: The policy file has no such trigger}
        "409": {description: It could not be fired}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    password: {type: http, scheme: basic, description: "The token as the password, with any user name"}
