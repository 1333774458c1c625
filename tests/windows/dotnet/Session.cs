// Reaches ONNX Runtime as its C# binding does: from the folder that NuGet fills, through a copy of the table of
// functions, and with an export for CUDA.
using System.Runtime.InteropServices;

class OnnxRuntimeException(string message) : Exception(message);

unsafe class Session
{
    // Places in the table, which never change.
    enum Api
    {
        GetErrorMessage = 2,
        CreateEnv = 3,
        CreateSession = 7,
        Run = 9,
        CreateSessionOptions = 10,
        CreateTensorWithDataAsOrtValue = 49,
        CreateCpuMemoryInfo = 69,
        ReleaseValue = 96,
    }

    const int Warnings = 2, Float = 1, InputBytes = 3 * 224 * 224 * sizeof(float);

    readonly nint[] table;
    readonly nint session, input;

    public Session(string model, bool onCuda)
    {
        var (system, file) = OperatingSystem.IsWindows() ? ("win-x64", "onnxruntime.dll") : ("linux-x64", "libonnxruntime.so");
        var path = Path.Combine(AppContext.BaseDirectory, "runtimes", system, "native", file);
        var library = NativeLibrary.Load(path);
        var getApiBase = (delegate* unmanaged<nint*>)NativeLibrary.GetExport(library, "OrtGetApiBase");
        var getApi = (delegate* unmanaged<uint, nint*>)getApiBase()[0];
        table = new Span<nint>(getApi(1), (int)Api.ReleaseValue + 1).ToArray();

        nint environment, options, created, memory, tensor;
        Check(Call(Api.CreateEnv, Warnings, Utf8("Classify"), (nint)(&environment)));
        Check(Call(Api.CreateSessionOptions, (nint)(&options)));
        if (onCuda)
        {
            var append = NativeLibrary.GetExport(library, "OrtSessionOptionsAppendExecutionProvider_CUDA");
            Check(((delegate* unmanaged<nint, int, nint>)append)(options, 0));
        }
        Check(Call(Api.CreateSession, environment, Marshal.StringToCoTaskMemAuto(model), options, (nint)(&created)));

        var shape = stackalloc long[] { 1, 3, 224, 224 };
        var pixels = (nint)NativeMemory.AllocZeroed(InputBytes);
        Check(Call(Api.CreateCpuMemoryInfo, 0, 0, (nint)(&memory)));
        Check(Call(Api.CreateTensorWithDataAsOrtValue, memory, pixels, InputBytes, (nint)shape, 4, Float, (nint)(&tensor)));
        (session, input) = (created, tensor);
    }

    public void Run()
    {
        nint inputName = Utf8("images"), outputName = Utf8("output0"), value = input, output = 0;
        Check(Call(Api.Run, session, 0, (nint)(&inputName), (nint)(&value), 1, (nint)(&outputName), 1, (nint)(&output)));
        Call(Api.ReleaseValue, output);
    }

    // A function ignores the arguments that it has no use for.
    nint Call(Api function, params nint[] a)
    {
        Array.Resize(ref a, 8);
        var pointer = (delegate* unmanaged<nint, nint, nint, nint, nint, nint, nint, nint, nint>)table[(int)function];
        return pointer(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    }

    void Check(nint status)
    {
        if (status != 0) throw new OnnxRuntimeException(Marshal.PtrToStringUTF8(Call(Api.GetErrorMessage, status)));
    }

    static nint Utf8(string text) => Marshal.StringToCoTaskMemUTF8(text);
}
