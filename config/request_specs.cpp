#include "config/request_specs.hpp"

#include <fmt/core.h>

namespace ep::config {

// None of these lines makes ASP.NET Core or HttpClient create an Activity, so no header changes. An end is
// sent even if its start came before the session, and so a short window sees long requests too. The starts
// tell the thread, and the time in apps that have no Activities. SqlClient alone needs both events. Every key
// begins with "ep_", by which RequestTranslator knows the events.
std::string request_specs() {
  constexpr std::string_view server = "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting";
  constexpr std::string_view client = "HttpHandlerDiagnosticListener/System.Net.Http";
  constexpr std::string_view entities =
      "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database";
  constexpr std::string_view sql_client = "SqlClientDiagnosticListener/Microsoft.Data.SqlClient";
  constexpr std::string_view of_request =
      "ep_id=httpContext.TraceIdentifier;ep_method=httpContext.Request.Method;"
      "ep_path=httpContext.Request.Path;ep_values=httpContext.Request.RouteValues.*Enumerate;"
      "ep_status=httpContext.Response.StatusCode;ep_port=httpContext.Connection.LocalPort;"
      "ep_start=*Activity.StartTimeUtc.Ticks;ep_trace=*Activity.TraceId;ep_tags=*Activity.Tags.*Enumerate";
  constexpr std::string_view of_host =
      "ep_host=Request.RequestUri.Host;ep_port=Request.RequestUri.Port;ep_trace=*Activity.TraceId";
  constexpr std::string_view of_command =
      "ep_class=Command;ep_sql=Command.CommandText;ep_ticks=Duration.Ticks;ep_trace=*Activity.TraceId";
  constexpr std::string_view of_opening =
      "ep_class=Connection;ep_ticks=Duration.Ticks;ep_trace=*Activity.TraceId";
  return fmt::format(
      "{0}.BeginRequest:-ep_id=httpContext.TraceIdentifier\n"
      "{0}.EndRequest:-{1}\n"
      "{0}.UnhandledException:-{1}\n"
      "{2}.Request:-ep_id=LoggingRequestId;{3}\n"
      "{2}.Response:-ep_id=LoggingRequestId;ep_status=Response.StatusCode\n"
      "{2}.HttpRequestOut.Stop:-{3};ep_status=Response.StatusCode;ep_ticks=*Activity.Duration.Ticks\n"
      "{4}.Command.CommandExecuted:-{5}\n"
      "{4}.Command.CommandError:-{5}\n"
      "{4}.Connection.ConnectionOpened:-{6}\n"
      "{4}.Connection.ConnectionError:-{6}\n"
      "{7}.WriteCommandBefore:-ep_id=OperationId;ep_sql=Command.CommandText;ep_trace=*Activity.TraceId\n"
      "{7}.WriteCommandAfter:-ep_id=OperationId\n"
      "{7}.WriteCommandError:-ep_id=OperationId\n"
      "{7}.WriteConnectionOpenBefore:-ep_id=OperationId;ep_trace=*Activity.TraceId\n"
      "{7}.WriteConnectionOpenAfter:-ep_id=OperationId\n"
      "{7}.WriteConnectionOpenError:-ep_id=OperationId\n"
      // -Record fills in the tags without marking the command as sampled, so no exporter sends it.
      "[AS]Npgsql/Stop-Record:-ep_tags=TagObjects.*Enumerate;ep_ticks=Duration.Ticks;ep_trace=TraceId;"
      "ep_parent=ParentSpanId;ep_status=Status",
      server, of_request, client, of_host, entities, of_command, of_opening, sql_client);
}

}  // namespace ep::config
