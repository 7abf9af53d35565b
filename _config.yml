title: Rethinking demonstrations, rerun
author: The icl-companion contributors
copyright: "2026"
only_build_toc_files: true

# `icl book` executes the notebooks with papermill, and Jupyter Book only renders them.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [references.bib]

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  config:
    highlight_language: text  # commands are not Python
    # Jupyter Book's own list, less sphinx_thebe, whose script fails on every page, and with the last three.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_design
      - sphinx_book_theme
      - sphinxcontrib.bibtex
      - sphinx_exercise
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_rtype: false
    default_role: literal  # docstrings mark code as Markdown does
    html_static_path: [_mathjax/tex-svg-full.js]  # a file, since every page would load all the scripts in a folder
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    mathjax_path: tex-svg-full.js  # `icl book` copies it in, so that the book needs no network
    mathjax3_config:
      options: {enableMenu: false}
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    bibtex_default_style: plain
    html_show_sourcelink: false
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
      launch_buttons: {}
      home_page_in_toc: true
