# cmake -DPAGE=<folder> -DOUTPUT=<file.cpp> -P embed_page.cmake
set(source "#include \"analysis/report/page_files.hpp\"\n\n")
string(APPEND source "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n")

function(embed name pattern)
  file(GLOB files "${PAGE}/${pattern}")
  string(APPEND source "\nconst std::string_view ep::report::${name} = R\"embedded(")
  foreach(file IN LISTS files)
    file(READ "${file}" content)
    string(APPEND source "${content}")
  endforeach()
  set(source "${source})embedded\";\n" PARENT_SCOPE)
endfunction()

embed(page_html "*.html")
embed(page_style "*.css")
embed(page_script "*.js")
file(WRITE "${OUTPUT}" "${source}")
