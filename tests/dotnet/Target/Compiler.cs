// Work for the JIT.
using System.Reflection.Emit;

namespace Target;

static class Compiler
{
    // Compiles one method called "Giant" of that many branches. Returns the milliseconds that it took.
    [Command("giant")]
    static double Giant(int branches = 20000)
    {
        var method = new DynamicMethod("Giant", typeof(long), new[] { typeof(long) }, typeof(Compiler).Module);
        var code = method.GetILGenerator();
        for (var i = 0; i < branches; i++)
        {
            var next = code.DefineLabel();
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I8, (long)i);
            code.Emit(OpCodes.Blt, next);
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I8, 2L * i + 3);
            code.Emit(OpCodes.Mul);
            code.Emit(OpCodes.Starg_S, (byte)0);
            code.MarkLabel(next);
        }
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Ret);

        var clock = Stopwatch.StartNew();
        ((Func<long, long>)method.CreateDelegate(typeof(Func<long, long>)))(1);
        return clock.Elapsed.TotalMilliseconds;
    }
}
