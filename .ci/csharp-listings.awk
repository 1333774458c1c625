# Writes each C# listing of the snapshots to a file in `folder`, as the body of a method. Fails if there is none.
function finish() {
    if (!file) return
    print head "static class Listing" count " { static void Run() {\n" body "} }" >file
    close(file)
    file = ""
}
/^(== |---$)/ { finish() }
file && /^using Microsoft/ { head = head $0 "\n"; next }
file { body = body $0 "\n" }
/^-- csharp$/ { file = folder "/listing" ++count ".cs"; head = body = "" }
END { finish(); print count + 0 " listings"; exit !count }
