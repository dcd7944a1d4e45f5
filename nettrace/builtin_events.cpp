#include "nettrace/builtin_events.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "nettrace/own_events.hpp"

namespace ep::nettrace {
namespace {

struct Builtin {
  uint32_t id;
  std::string_view name;
  std::string_view layout;
  Kind kind = Kind::other;
};

constexpr std::string_view method_layout =
    "u64 MethodID, u64 ModuleID, u64 MethodStartAddress, u32 MethodSize, u32 MethodToken, u32 MethodFlags, "
    "text MethodNamespace, text MethodName, text MethodSignature, v1, clr, v2, u64 ReJITID";
constexpr std::string_view module_layout =
    "u64 ModuleID, u64 AssemblyID, u32 ModuleFlags, u32 Reserved1, text ModuleILPath, text ModuleNativePath, "
    "v1, clr, v2, guid ManagedPdbSignature, u32 ManagedPdbAge, text ManagedPdbBuildPath, "
    "guid NativePdbSignature, u32 NativePdbAge, text NativePdbBuildPath";
constexpr std::string_view domain_module_layout =
    "u64 ModuleID, u64 AssemblyID, u64 AppDomainID, u32 ModuleFlags, u32 Reserved1, text ModuleILPath, "
    "text ModuleNativePath, v1, clr";
constexpr std::string_view assembly_layout =
    "u64 AssemblyID, u64 AppDomainID, u64 BindingID, u32 AssemblyFlags, text FullyQualifiedAssemblyName, clr";
constexpr std::string_view app_domain_layout =
    "u64 AppDomainID, u32 AppDomainFlags, text AppDomainName, v1, u32 AppDomainIndex, clr";
constexpr std::string_view runtime_layout =
    "clr, u16 Sku, u16 BclMajorVersion, u16 BclMinorVersion, u16 BclBuildNumber, u16 BclQfeNumber, "
    "u16 VMMajorVersion, u16 VMMinorVersion, u16 VMBuildNumber, u16 VMQfeNumber, u32 StartupFlags, "
    "u8 StartupMode, text CommandLine, guid ComObjectGuid, text RuntimeDllPath";
constexpr std::string_view il_map_layout =
    "u64 MethodID, u64 ReJITID, u8 MethodExtent, u16 CountOfMapEntries, "
    "u32[CountOfMapEntries] ILOffsets, u32[CountOfMapEntries] NativeOffsets, clr";
constexpr std::string_view worker_layout = "u32 ActiveWorkerThreadCount, u32 RetiredWorkerThreadCount, clr";
constexpr std::string_view handler_layout = "u64 EntryEIP, u64 MethodID, text MethodName, clr";
constexpr std::string_view io_work_layout = "ptr NativeOverlapped, ptr Overlapped, clr";
constexpr std::string_view sampled_object_layout =
    "ptr Address, ptr TypeID, u32 ObjectCountForTypeSample, u64 TotalSizeForTypeSample, clr";
constexpr std::string_view plain_method_layout =
    "u64 MethodID, u64 ModuleID, u64 MethodStartAddress, u32 MethodSize, u32 MethodToken, u32 MethodFlags, "
    "v1, clr, v2, u64 ReJITID";

// clang-format off
constexpr auto runtime_events = std::to_array<Builtin>({
    {1, "GCStart", "u32 Count, u32 Depth, u32 Reason, u32 Type, clr, v2, u64 ClientSequenceNumber", Kind::gc_start},
    {2, "GCEnd", "u32 Count, u32 Depth, clr", Kind::gc_end},
    {3, "GCRestartEEEnd", "clr", Kind::restart_end},
    {4, "GCHeapStats",
     "u64 GenerationSize0, u64 TotalPromotedSize0, u64 GenerationSize1, u64 TotalPromotedSize1, "
     "u64 GenerationSize2, u64 TotalPromotedSize2, u64 GenerationSize3, u64 TotalPromotedSize3, "
     "u64 FinalizationPromotedSize, u64 FinalizationPromotedCount, u32 PinnedObjectCount, u32 SinkBlockCount, "
     "u32 GCHandleCount, clr, v2, u64 GenerationSize4, u64 TotalPromotedSize4", Kind::gc_heap_stats},
    {5, "GCCreateSegment", "u64 Address, u64 Size, u32 Type, clr"},
    {6, "GCFreeSegment", "u64 Address, clr"},
    {7, "GCRestartEEBegin", "clr", Kind::restart_begin},
    {8, "GCSuspendEEEnd", "clr", Kind::suspend_end},
    {9, "GCSuspendEEBegin", "u32 Reason, u32 Count, clr", Kind::suspend_begin},
    {10, "GCAllocationTick",
     "u32 AllocationAmount, u32 AllocationKind, clr, v2, u64 AllocationAmount64, ptr TypeID, text TypeName, "
     "u32 HeapIndex, v3, ptr Address, v4, u64 ObjectSize", Kind::allocation_tick},
    {11, "GCCreateConcurrentThread", "clr"},
    {12, "GCTerminateConcurrentThread", "clr"},
    {13, "GCFinalizersEnd", "u32 Count, clr"},
    {14, "GCFinalizersBegin", "clr"},
    {15, "BulkType",
     "u32 Count, clr, struct[Count] Values, u64 TypeID, u64 ModuleID, u32 TypeNameID, u32 Flags, u8 CorElementType, "
     "text Name, u32 TypeParameterCount, u64[TypeParameterCount] TypeParameters"},
    {16, "GCBulkRootEdge",
     "u32 Index, u32 Count, clr, struct[Count] Values, ptr RootedNodeAddress, u8 GCRootKind, u32 GCRootFlag, ptr GCRootID"},
    {17, "GCBulkRootConditionalWeakTableElementEdge",
     "u32 Index, u32 Count, clr, struct[Count] Values, ptr GCKeyNodeID, ptr GCValueNodeID, ptr GCRootID"},
    {18, "GCBulkNode", "u32 Index, u32 Count, clr, struct[Count] Values, ptr Address, u64 Size, u64 TypeID, u64 EdgeCount"},
    {19, "GCBulkEdge", "u32 Index, u32 Count, clr, struct[Count] Values, ptr Value, u32 ReferencingFieldID"},
    {20, "GCSampledObjectAllocationHigh", sampled_object_layout},
    {21, "GCBulkSurvivingObjectRanges", "u32 Index, u32 Count, clr, struct[Count] Values, ptr RangeBase, u64 RangeLength"},
    {22, "GCBulkMovedObjectRanges",
     "u32 Index, u32 Count, clr, struct[Count] Values, ptr OldRangeBase, ptr NewRangeBase, u64 RangeLength"},
    {23, "GCGenerationRange", "u8 Generation, ptr RangeStart, u64 RangeUsedLength, u64 RangeReservedLength, clr"},
    {29, "FinalizeObject", "ptr TypeID, ptr ObjectID, clr"},
    {30, "SetGCHandle", "ptr HandleID, ptr ObjectID, u32 Kind, u32 Generation, u64 AppDomainID, clr"},
    {31, "DestroyGCHandle", "ptr HandleID, clr"},
    {32, "GCSampledObjectAllocationLow", sampled_object_layout},
    {33, "PinObjectAtGCTime", "ptr HandleID, ptr ObjectID, u64 ObjectSize, text TypeName, clr"},
    {35, "GCTriggered", "u32 Reason, clr", Kind::gc_triggered},
    {38, "GCBulkRootStaticVar",
     "u32 Count, u64 AppDomainID, clr, struct[Count] Values, u64 GCRootID, u64 ObjectID, u64 TypeID, u32 Flags, "
     "text FieldName"},
    {39, "GCDynamicEvent", "text Name, bytes Data, clr"},
    {50, "ThreadPoolWorkerThreadStart", worker_layout, Kind::pool_worker_start},
    {51, "ThreadPoolWorkerThreadStop", worker_layout, Kind::pool_worker_stop},
    {54, "ThreadPoolWorkerThreadAdjustmentSample", "f64 Throughput, clr"},
    {55, "ThreadPoolWorkerThreadAdjustmentAdjustment",
     "f64 AverageThroughput, u32 NewWorkerThreadCount, u32 Reason, clr", Kind::pool_adjustment},
    {56, "ThreadPoolWorkerThreadAdjustmentStats",
     "f64 Duration, f64 Throughput, f64 ThreadWave, f64 ThroughputWave, f64 ThroughputErrorEstimate, "
     "f64 AverageThroughputErrorEstimate, f64 ThroughputRatio, f64 Confidence, f64 NewControlSetting, "
     "u16 NewThreadWaveMagnitude, clr"},
    {57, "ThreadPoolWorkerThreadWait", worker_layout, Kind::pool_worker_wait},
    {58, "YieldProcessorMeasurement", "clr, f64 NsPerYield, f64 EstablishedNsPerYield"},
    {59, "ThreadPoolMinMaxThreads",
     "u16 MinWorkerThreads, u16 MaxWorkerThreads, u16 MinIOCompletionThreads, u16 MaxIOCompletionThreads, clr"},
    {60, "ThreadPoolWorkingThreadCount", "u32 Count, clr"},
    {61, "ThreadPoolEnqueue", "ptr WorkID, clr"},
    {62, "ThreadPoolDequeue", "ptr WorkID, clr"},
    {63, "ThreadPoolIOEnqueue", "ptr NativeOverlapped, ptr Overlapped, bool MultiDequeues, clr"},
    {64, "ThreadPoolIODequeue", io_work_layout},
    {65, "ThreadPoolIOPack", io_work_layout},
    {70, "ThreadCreating", "ptr ID, clr"},
    {71, "ThreadRunning", "ptr ID, clr"},
    {72, "MethodDetails",
     "u64 MethodID, u64 TypeID, u32 MethodToken, u32 TypeParameterCount, u64 LoaderModuleID, "
     "u64[TypeParameterCount] TypeParameters"},
    {73, "TypeLoadStart", "u32 TypeLoadStartID, clr"},  // the runtime does not send the manifest's TypeName
    {74, "TypeLoadStop", "u32 TypeLoadStartID, clr, u16 LoadLevel, u64 TypeID, text TypeName"},
    {80, "ExceptionThrown",
     "text ExceptionType, text ExceptionMessage, ptr ExceptionEIP, u32 ExceptionHRESULT, u16 ExceptionFlags, clr",
     Kind::exception_thrown},
    {81, "ContentionStart",
     "u8 ContentionFlags, clr, v2, ptr LockID, ptr AssociatedObjectID, u64 LockOwnerThreadID", Kind::contention_start},
    {85, "ThreadCreated",
     "u64 ManagedThreadID, u64 AppDomainID, u32 Flags, u32 ManagedThreadIndex, u32 OSThreadID, clr",
     Kind::thread_created},
    {86, "ThreadTerminated", "u64 ManagedThreadID, u64 AppDomainID, clr"},
    {88, "ILStubGenerated",
     "clr, u64 ModuleID, u64 StubMethodID, u32 StubFlags, u32 ManagedInteropMethodToken, "
     "text ManagedInteropMethodNamespace, text ManagedInteropMethodName, text ManagedInteropMethodSignature, "
     "text NativeMethodSignature, text StubMethodSignature, text StubMethodILCode"},
    {90, "ContentionLockCreated", "ptr LockID, ptr AssociatedObjectID, clr"},
    {91, "ContentionStop", "u8 ContentionFlags, clr, v1, f64 DurationNs", Kind::contention_stop},
    {141, "MethodLoad", plain_method_layout},
    {142, "MethodUnload", plain_method_layout},
    {143, "MethodLoadVerbose", method_layout, Kind::method_load},
    {144, "MethodUnloadVerbose", method_layout, Kind::method_unload},
    {145, "MethodJittingStarted",
     "u64 MethodID, u64 ModuleID, u32 MethodToken, u32 MethodILSize, text MethodNamespace, text MethodName, "
     "text MethodSignature, v1, clr", Kind::jit_start},
    {146, "MethodJitMemoryAllocatedForCode",
     "u64 MethodID, u64 ModuleID, u64 JitHotCodeRequestSize, u64 JitRODataRequestSize, "
     "u64 AllocatedSizeForJitCode, u32 JitAllocFlag, clr"},
    {151, "DomainModuleLoad", domain_module_layout},
    {152, "ModuleLoad", module_layout, Kind::module_load},
    {153, "ModuleUnload", module_layout},
    {154, "AssemblyLoad", assembly_layout, Kind::assembly_load},
    {155, "AssemblyUnload", assembly_layout},
    {156, "AppDomainLoad", app_domain_layout},
    {157, "AppDomainUnload", app_domain_layout},
    {159, "R2RGetEntryPoint",
     "u64 MethodID, text MethodNamespace, text MethodName, text MethodSignature, u64 EntryPoint, clr",
     Kind::r2r_entry_point},
    {160, "R2RGetEntryPointStart", "u64 MethodID, clr"},
    {185, "MethodJitInliningSucceeded", "method MethodBeingCompiled, method Inliner, method Inlinee, clr"},
    {187, "RuntimeInformation", runtime_layout, Kind::runtime_information},
    {188, "MethodJitTailCallSucceeded",
     "method MethodBeingCompiled, method Caller, method Callee, bool TailPrefix, u32 TailCallType, clr"},
    {190, "MethodILToNativeMap", il_map_layout, Kind::method_offsets},
    {191, "MethodJitTailCallFailed",
     "method MethodBeingCompiled, method Caller, method Callee, bool TailPrefix, text FailReason, clr"},
    {192, "MethodJitInliningFailed",
     "method MethodBeingCompiled, method Inliner, method Inlinee, bool FailAlways, text FailReason, clr"},
    {200, "IncreaseMemoryPressure", "u64 BytesAllocated, clr"},
    {201, "DecreaseMemoryPressure", "u64 BytesFreed, clr"},
    {202, "GCMarkWithType", "u32 HeapNum, clr, u32 Type, u64 Bytes"},
    {203, "GCJoin", "u32 Heap, u32 JoinTime, u32 JoinType, v1, clr, v2, u32 JoinID"},
    {204, "GCPerHeapHistory",
     "clr, v3, ptr FreeListAllocated, ptr FreeListRejected, ptr EndOfSegAllocated, ptr CondemnedAllocated, "
     "ptr PinnedAllocated, ptr PinnedAllocatedAdvance, u32 RunningFreeListEfficiency, u32 CondemnReasons0, "
     "u32 CondemnReasons1, u32 CompactMechanisms, u32 ExpandMechanisms, u32 HeapIndex, ptr ExtraGen0Commit, u32 Count, "
     "struct[Count] Values, ptr SizeBefore, ptr FreeListBefore, ptr FreeObjBefore, ptr SizeAfter, ptr FreeListAfter, "
     "ptr FreeObjAfter, ptr In, ptr PinnedSurv, ptr NonePinnedSurv, ptr NewAllocation"},
    {205, "GCGlobalHeapHistory",
     "u64 FinalYoungestDesired, i32 NumHeaps, u32 CondemnedGeneration, u32 Gen0ReductionCount, u32 Reason, "
     "u32 GlobalMechanisms, v1, clr, v2, u32 PauseMode, u32 MemoryPressure, v3, u32 CondemnReasons0, "
     "u32 CondemnReasons1, v4, u32 Count, struct[Count] Values, u32 Time"},
    {206, "GenAwareBegin", "u32 Count, clr"},
    {207, "GenAwareEnd", "u32 Count, clr"},
    {208, "GCLOHCompact",
     "clr, u16 Count, struct[Count] Values, u32 TimePlan, u32 TimeCompact, u32 TimeRelocate, ptr TotalRefs, ptr ZeroRefs"},
    // The runtime sends its own struct here, with padding that the manifest leaves out.
    {209, "GCFitBucketInfo",
     "clr, u16 BucketKind, u64 TotalSize, u16 Count, struct[Count] Values, u16 Index, u16 Padding, u32 Count, ptr Size"},
    {250, "ExceptionCatchStart", handler_layout},
    {251, "ExceptionCatchStop", ""},
    {252, "ExceptionFinallyStart", handler_layout},
    {253, "ExceptionFinallyStop", ""},
    {254, "ExceptionFilterStart", handler_layout},
    {255, "ExceptionFilterStop", ""},
    {256, "ExceptionThrownStop", ""},
    {280, "TieredCompilationSettings", "clr, u32 Flags"},
    {281, "TieredCompilationPause", "clr"},
    {282, "TieredCompilationResume", "clr, u32 NewMethodCount"},
    {283, "TieredCompilationBackgroundJitStart", "clr, u32 PendingMethodCount"},
    {284, "TieredCompilationBackgroundJitStop", "clr, u32 PendingMethodCount, u32 JittedMethodCount"},
    {290, "AssemblyLoadStart",
     "clr, text AssemblyName, text AssemblyPath, text RequestingAssembly, text AssemblyLoadContext, "
     "text RequestingAssemblyLoadContext", Kind::assembly_load_start},
    {291, "AssemblyLoadStop",
     "clr, text AssemblyName, text AssemblyPath, text RequestingAssembly, text AssemblyLoadContext, "
     "text RequestingAssemblyLoadContext, bool Success, text ResultAssemblyName, text ResultAssemblyPath, bool Cached",
     Kind::assembly_load_stop},
    {292, "ResolutionAttempted",
     "clr, text AssemblyName, u16 Stage, text AssemblyLoadContext, u16 Result, text ResultAssemblyName, "
     "text ResultAssemblyPath, text ErrorMessage"},
    {293, "AssemblyLoadContextResolvingHandlerInvoked",
     "clr, text AssemblyName, text HandlerName, text AssemblyLoadContext, text ResultAssemblyName, text ResultAssemblyPath"},
    {294, "AppDomainAssemblyResolveHandlerInvoked",
     "clr, text AssemblyName, text HandlerName, text ResultAssemblyName, text ResultAssemblyPath"},
    {295, "AssemblyLoadFromResolveHandlerInvoked",
     "clr, text AssemblyName, bool IsTrackedLoad, text RequestingAssemblyPath, text ComputedRequestedAssemblyPath"},
    {296, "KnownPathProbed", "clr, text FilePath, u16 Source, i32 Result"},
    {300, "ExecutionCheckpoint", "clr, text Name, i64 Timestamp"},
    {301, "WaitHandleWaitStart", "u8 WaitSource, ptr AssociatedObjectID, clr", Kind::wait_start},
    {302, "WaitHandleWaitStop", "clr", Kind::wait_stop},
    {303, "AllocationSampled",
     "u32 AllocationKind, clr, ptr TypeID, text TypeName, ptr Address, u64 ObjectSize, u64 SampledByteOffset",
     Kind::allocation_sampled},
});

constexpr auto rundown_events = std::to_array<Builtin>({
    {10, "GCSettingsRundown",
     "u64 HardLimit, u64 LOHThreshold, u64 PhysicalMemoryConfig, u64 Gen0MinBudgetConfig, u64 Gen0MaxBudgetConfig, "
     "u32 HighMemPercentConfig, u32 BitSettings, clr"},
    {144, "MethodDCEndVerbose", method_layout, Kind::rundown_method},
    {146, "DCEndComplete", "clr"},
    {148, "DCEndInit", "clr"},
    {150, "MethodDCEndILToNativeMap", il_map_layout, Kind::rundown_offsets},
    {152, "DomainModuleDCEnd", domain_module_layout},
    {154, "ModuleDCEnd", module_layout, Kind::rundown_module},
    {156, "AssemblyDCEnd", assembly_layout},
    {158, "AppDomainDCEnd", app_domain_layout},
    {187, "RuntimeInformationDCStart", runtime_layout},
    {280, "TieredCompilationSettingsDCStart", "clr, u32 Flags"},
    {300, "ExecutionCheckpointDCEnd", "clr, text Name, i64 Timestamp"},
});

// Version 100 is ours: see Sample in own_events.hpp.
constexpr auto sampler_events = std::to_array<Builtin>({
    {0, "ThreadSample", "u32 Type, v100, u64 WeightNs, u8 Measure, text Activity, text RootActivity", Kind::sample},
});

// These describe themselves, and some have ids that vary, so they are known by name.
struct NamedKind {
  std::string_view provider;
  std::string_view name;
  Kind kind;
};

constexpr auto named_kinds = std::to_array<NamedKind>({
    {"*", "EventCounters", Kind::event_counters},
    {"Microsoft-DotNETCore-EventPipe", "ProcessInfo", Kind::process_info},
    {"System.Diagnostics.Metrics", "*", Kind::metrics},
    {"Microsoft-Diagnostics-DiagnosticSource", "ActivityStart", Kind::activity_start},
    {"Microsoft-Diagnostics-DiagnosticSource", "ActivityStop", Kind::activity_stop},
    {"Microsoft-Diagnostics-DiagnosticSource", "Event", Kind::diagnostic_event},
    {"System.Threading.Tasks.TplEventSource", "SetActivityId", Kind::set_activity_id},
    {"System.Threading.Tasks.TplEventSource", "TaskWaitBegin", Kind::task_wait_begin},
    {"System.Threading.Tasks.TplEventSource", "TaskWaitEnd", Kind::task_wait_end},
    {own_provider, "Process", Kind::own_process},
    {own_provider, "Label", Kind::own_label},
    {own_provider, "ThreadName", Kind::own_thread_name},
    {own_provider, "Gap", Kind::own_gap},
    {own_provider, "Mapping", Kind::own_mapping},
    {own_provider, "LibraryLoad", Kind::own_library_load},
    {own_provider, "End", Kind::own_end},
    {own_provider, "Dump", Kind::own_dump},
    {own_provider, "ClockStep", Kind::own_clock_step},
});
// clang-format on

FieldType layout_type(std::string_view word, unsigned pointer_size) {
  using enum FieldType;
  constexpr auto types = std::to_array<std::pair<std::string_view, FieldType>>({{"bool", boolean},
                                                                                {"u8", u8},
                                                                                {"u16", u16},
                                                                                {"i32", i32},
                                                                                {"u32", u32},
                                                                                {"i64", i64},
                                                                                {"u64", u64},
                                                                                {"f64", f64},
                                                                                {"guid", guid},
                                                                                {"text", text},
                                                                                {"struct", structure},
                                                                                {"bytes", bytes}});
  for (const auto& [name, type] : types) {
    if (name == word) return type;
  }
  return pointer_size == 4 ? u32 : u64;  // ptr
}

std::span<const Builtin> table_of(std::string_view provider) {
  if (provider == runtime_provider) return runtime_events;
  if (provider == rundown_provider) return rundown_events;
  if (provider == sampler_provider) return sampler_events;
  return {};
}

}  // namespace

// An entry is "TYPE Name", or one of these:
//   clr                 the field ClrInstanceID
//   v2                  the rest is there from that version of the event
//   method Name         three texts: NameNamespace, NameName and NameNameSignature
//   TYPE[Count] Name    an array whose length is in the earlier field Count
//   struct[Count] Name  the same, of a struct whose fields are all the remaining entries
std::vector<Field> parse_layout(std::string_view layout, uint32_t version, unsigned pointer_size) {
  std::vector<Field> outermost;
  std::vector<Field>* fields = &outermost;
  for (std::string_view entry : split(layout, ',')) {
    entry = trim(entry);
    if (entry == "clr") entry = "u16 ClrInstanceID";
    if (entry.starts_with('v')) {
      uint32_t since = 0;
      std::from_chars(entry.begin() + 1, entry.end(), since);
      if (version < since) break;
      continue;
    }
    if (entry.empty()) continue;
    const auto words = split(entry, ' ');
    const std::string name(words.back());
    const auto type = split(words.front(), '[');
    if (type.front() == "method") {
      for (const char* part : {"Namespace", "Name", "NameSignature"})
        fields->push_back({name + part, FieldType::text, {}});
    } else if (type.size() == 1) {
      fields->push_back({name, layout_type(type.front(), pointer_size), {}});
    } else {
      const Field element{"", layout_type(type.front(), pointer_size), {}};
      fields->push_back(
          {name, FieldType::array, {element}, std::string(type.back().substr(0, type.back().size() - 1))});
      if (element.type == FieldType::structure) fields = &fields->back().children.front().children;
    }
  }
  return outermost;
}

void apply_builtin_description(EventType& type) {
  // analysis/events/universal_events.cpp gives these the payload of our weighted samples.
  if (type.provider == "Universal.Events" && type.name == "cpu" && type.version >= weighted_sample_version) {
    type.kind = Kind::sample;
    type.fields = parse_layout(sampler_events.front().layout, type.version, type.pointer_size);
  }
  const auto table = table_of(type.provider);
  if (const auto entry = std::ranges::find(table, type.id, &Builtin::id); entry != table.end()) {
    type.name = entry->name;
    type.kind = entry->kind;
    type.fields = parse_layout(entry->layout, type.version, type.pointer_size);
    type.built_in = true;
  }
  if (type.provider == rundown_provider && type.kind == Kind::other) type.kind = Kind::rundown_other;
  for (const NamedKind& named : named_kinds) {
    if (glob_match(named.provider, type.provider) && glob_match(named.name, type.name))
      type.kind = named.kind;
  }
}

}  // namespace ep::nettrace
