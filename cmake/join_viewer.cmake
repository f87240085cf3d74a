# Writes `output`: page.html from `folder`, with the style sheets in it and each module as a data
# URL in an import map. "@profile@" stays, for spoor to fill in.
cmake_minimum_required(VERSION 4.4)

file(GLOB sheets ${folder}/style/*.css)
foreach(sheet ${sheets})
  file(READ ${sheet} text)
  string(APPEND style "${text}")
endforeach()

file(GLOB modules RELATIVE ${folder} ${folder}/*.js)
foreach(module ${modules})
  file(READ ${folder}/${module} text)
  # A data URL has no folder that a relative name could start from.
  string(REPLACE "from \"./" "from \"viewer/" text "${text}")
  foreach(character "%" "#" "\"" "\\" "<" "\n")
    string(HEX "${character}" code)
    string(REPLACE "${character}" "%${code}" text "${text}")
  endforeach()
  string(APPEND imports "${separator}\"viewer/${module}\": "
                        "\"data:text/javascript;charset=utf-8,${text}//%23 sourceURL=${module}\"")
  set(separator ",\n")
endforeach()

# Need not be secret: all that a profile adds to the page is base64, which cannot hold markup.
string(MD5 nonce "${imports}${style}")
set(profile "@profile@")
configure_file(${folder}/page.html ${output} @ONLY)
file(TOUCH ${output})
