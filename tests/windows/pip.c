/* Stands in for pip where NVIDIA's gigabytes would be fetched. It lays out the null device's libraries, from the
   folder NULL_LIBRARIES, as the real wheel lays out NVIDIA's. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

#define LONGEST 2000

static const wchar_t *const WHEELS[][3] = {
    /* The package, its folder under `nvidia`, and its files. */
    {L"nvidia-cuda-runtime-cu12=", L"cuda_runtime", L"cudart*"},
    {L"nvidia-cublas-cu12=", L"cublas", L"cublas*"},
    {L"nvidia-cufft-cu12=", L"cufft", L"cufft*"},
    {L"nvidia-cudnn-cu12=", L"cudnn", L"cudnn*"},
};

static int unpack(const wchar_t *target, const wchar_t *name, const wchar_t *files) {
    const wchar_t *libraries = _wgetenv(L"NULL_LIBRARIES");
    wchar_t folder[LONGEST], from[LONGEST], to[LONGEST];
    wcscpy(folder, target);
    for (const wchar_t **part = (const wchar_t *[]){L"nvidia", name, L"bin", NULL}; *part; part++) {
        CreateDirectoryW(wcscat(wcscat(folder, L"\\"), *part), NULL);
    }
    WIN32_FIND_DATAW found;
    swprintf(from, LONGEST, L"%ls\\%ls", libraries, files);
    HANDLE search = FindFirstFileW(from, &found);
    if (search == INVALID_HANDLE_VALUE) return 1;
    do {
        swprintf(from, LONGEST, L"%ls\\%ls", libraries, found.cFileName);
        swprintf(to, LONGEST, L"%ls\\%ls", folder, found.cFileName);
        if (!CopyFileW(from, to, FALSE)) return 1;
    } while (FindNextFileW(search, &found));
    return 0;
}

/* Takes `--version`, or arguments that end in `--target FOLDER -r FILE`. */
int wmain(int count, wchar_t **arguments) {
    if (count == 2) return 0;
    const wchar_t *target = arguments[count - 3];
    wchar_t wanted[LONGEST];
    FILE *requirements = _wfopen(arguments[count - 1], L"r");
    if (!requirements || !fgetws(wanted, LONGEST, requirements) || !CreateDirectoryW(target, NULL)) return 1;
    for (size_t wheel = 0; wheel < sizeof WHEELS / sizeof *WHEELS; wheel++) {
        if (wcsstr(wanted, WHEELS[wheel][0])) return unpack(target, WHEELS[wheel][1], WHEELS[wheel][2]);
    }
    return 0;
}
