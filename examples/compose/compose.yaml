# Traces an app from a second container:  export APP_IMAGE=my-app; docker compose up --build
# Neither service waits for the other. The app connects whenever eventpiped is there.
services:
  app:
    image: ${APP_IMAGE:?set APP_IMAGE to the image of a .NET app}
    environment:
      DOTNET_DiagnosticPorts: /diag/eventpiped.sock,nosuspend
      DOTNET_EventPipeEnableStackwalk: "1"  # lets .NET 8 honour `stacks: false`
      # A crash leaves a report, which eventpiped can read if the app runs as uid 1654 too.
      DOTNET_DbgEnableMiniDump: "1"
      DOTNET_EnableCrashReportOnly: "1"
      DOTNET_DbgMiniDumpName: /diag/app
    volumes:
      - diag:/diag

  eventpiped:
    build: ../..
    command: [run, --keep-going]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 128m
    # As it stands, `cpu` uses the runtime's sampler. The kernel's needs:
    #   pid: service:app
    #   user: "0:0"
    #   cap_add: [PERFMON, SYS_PTRACE, DAC_OVERRIDE, IPC_LOCK]
    # and on a Debian or Ubuntu host, kernel.perf_event_paranoid at most 2.
    volumes:
      - ./policies:/etc/eventpiped:ro  # the folder: a mounted file would miss an editor's save by rename
      - diag:/diag
      - traces:/traces
      - state:/var/lib/eventpiped

volumes:
  diag:
    # Either container may be the first to mount it, so it does not take its mode from an image.
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=16m,mode=1777"}
  traces:
  state:
